"""Requests that share a failed batch each get their own answer."""

import asyncio

from spanlane.ingest.receiver import Ingest, Unavailable
from spanlane.ingest.writer import Writer
from spanlane.store.arrival import Arrival
from spanlane.store.engines.engine import StoreError


class StoreIsDown:
    def write(self, arrivals):
        raise StoreError("the store is down")


def test_one_refusal_does_not_cut_another_short():
    writer = Writer(StoreIsDown())
    ingest, [job] = Ingest(writer, None), writer.jobs()

    async def request(stored):
        try:
            with ingest.request("traces", "grpc"):
                await asyncio.wrap_future(stored)
        except Unavailable as refusal:
            await asyncio.sleep(0.01)  # Sending the refusal takes a moment, in which the next request fails too.
            return str(refusal)

    async def both():
        batch = [writer.submit(Arrival("", [], [], 0, [])) for _ in range(2)]
        job.run()
        return await asyncio.gather(*map(request, batch))

    assert ["the store is down" in answer for answer in asyncio.run(both())] == [True, True]
