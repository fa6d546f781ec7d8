"""Findings about the agents. Each rule stays silent where the trace can't tell a fault from healthy work."""

from spanlane.runs import model
from spanlane.runs.agents.handoffs import Handoff
from spanlane.runs.events import ToolUse
from spanlane.runs.findings.loops import find_handoff_loops, find_tool_loops
from spanlane.runs.findings.prompts import find_prompt_faults
from spanlane.runs.findings.repeats import find_repeats, find_unrecovered_tools
from spanlane.runs.findings.replies import find_bad_requests, find_cut_replies
from spanlane.runs.findings.swallowed import find_swallowed
from spanlane.runs.tree import Node, Tree


def fatal_origin(origins: list[Node]) -> Node:
    """Among the places where a failure began, find the one that ended the run."""
    return max(origins, key=lambda node: (not node.returned_error, node.owner is not None, node.end, node.rank))


def find_faults(tree: Tree, run: model.Run, uses: list[ToolUse], handoffs: list[Handoff], origins: list[Node]) -> None:
    if run.status == model.ERROR and origins:
        node = fatal_origin(origins)
        inside = f", in {node.owner.label}" if node.owner and node.owner.node is not node else ""
        message = f"The failure began at {node.facts.tool or node.name}{inside}: {node.error or 'no reason given'}"
        tree.find("failure_origin", node.span.span_id, message)
    elif run.status == model.OK:
        find_swallowed(tree, origins, run.output_summary)
        find_unrecovered_tools(tree, uses)
    looping = find_tool_loops(tree, uses, run.status == model.RUNNING)
    # Until the run ends, a repeat may be a poll or a retry, and a tool that seems unknown may yet answer.
    if run.status != model.RUNNING:
        find_repeats(tree, uses, looping)
        find_bad_requests(tree, uses)
    find_cut_replies(tree)
    find_handoff_loops(tree, handoffs, uses)
    find_prompt_faults(tree)
