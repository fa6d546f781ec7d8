"""For routes under /v1/sdk/, which take the keys that spans are sent with."""

from typing import Annotated

from fastapi import Depends, HTTPException, Query
from pydantic import AfterValidator, Field

from spanlane.api.auth import Caller
from spanlane.normalize.model import NAME_LIMIT
from spanlane.scrub import scrub_text

PREFIX = "/v1/sdk"
MAX_SDK_STREAMS = 250
"""Apart from the hub's, so that neither SDKs nor pages can crowd the others out."""

Name = Annotated[str, Field(max_length=NAME_LIMIT), AfterValidator(scrub_text)]


async def _sender_app(
    caller: Caller,
    app: Annotated[str, Query(max_length=NAME_LIMIT, description="The service. A key's own app overrides it.")] = "",
) -> str:
    """The app that this sender's spans belong to."""
    if name := caller.tenant() or scrub_text(app):
        return name
    raise HTTPException(422, "app: name your service, or use a key of one app")


SenderApp = Annotated[str, Depends(_sender_app)]
