"""Applies diffs as the API describes them, to check that they lead from one side to the other."""

from copy import deepcopy


def apply_text(before, pieces):
    if before != "".join(piece.text for piece in pieces if piece.op != "added"):
        raise ValueError("this diff is of another text")
    return "".join(piece.text for piece in pieces if piece.op != "removed")


def apply_json(before, changes):
    root = [deepcopy(before)]
    for change in changes:
        holder = root
        *way, last = [0, *change.path]
        for step in way:
            holder = holder[step]
        if change.op == "removed":
            del holder[last]
        elif change.op == "added" and type(holder) is list and type(last) is int:
            holder.insert(last, change.after)
        else:
            holder[last] = apply_text(holder[last], change.pieces) if change.pieces else change.after
    return root[0]
