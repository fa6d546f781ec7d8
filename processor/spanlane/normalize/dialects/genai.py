"""The OpenTelemetry GenAI conventions, in their current and older spellings."""

from spanlane.normalize.dialect import Dialect, Fields, Keys
from spanlane.normalize.model import AGENT, EMBEDDING, HANDOFF, LLM, RETRIEVAL, TOOL, WORKFLOW

OPERATIONS = {
    "chat": LLM,
    "generate_content": LLM,
    "text_completion": LLM,
    "completion": LLM,
    "embeddings": EMBEDDING,
    "embedding": EMBEDDING,
    "retrieval": RETRIEVAL,
    "invoke_agent": AGENT,
    "invoke_workflow": WORKFLOW,
    "invoke_swarm": WORKFLOW,
    "invoke_graph": WORKFLOW,
    "execute_tool": TOOL,
    "agent_handoff": HANDOFF,
    "handoff": HANDOFF,
}


def _usage(names: str) -> Keys:
    return tuple(f"gen_ai.usage.{name}" for name in names.split())


DIALECT = Dialect(
    kinds={"gen_ai.operation.name": OPERATIONS},
    fields=Fields(
        agent=("gen_ai.agent.name",),
        tool=("gen_ai.tool.name",),
        call_id=("gen_ai.tool.call.id",),
        arguments=("gen_ai.tool.call.arguments", "gen_ai.tool.input", "gen_ai.tool.args"),
        result=("gen_ai.tool.call.result", "gen_ai.tool.output"),
        model=("gen_ai.response.model",),
        requested_model=("gen_ai.request.model",),
        provider=("gen_ai.provider.name", "gen_ai.system"),
        response_id=("gen_ai.response.id",),
        input_tokens=_usage("input_tokens prompt_tokens"),
        output_tokens=_usage("output_tokens completion_tokens"),
        cache_read=_usage(
            "cache_read.input_tokens cache_read_input_tokens input_tokens.cached details.cache_read_tokens"
        ),
        cache_write=_usage(
            "cache_creation.input_tokens cache_write.input_tokens cache_write_input_tokens "
            "cache_creation_input_tokens input_tokens.cache_write details.cache_write_tokens"
        ),
        session=("session.id", "gen_ai.conversation.id"),
        user=("user.id", "enduser.id"),
        system=("gen_ai.system_instructions",),
        input_messages=("gen_ai.input.messages",),
        output_messages=("gen_ai.output.messages",),
        input=("gen_ai.prompt",),
        output=("gen_ai.completion",),
        transfer_from=("gen_ai.handoff.from_agent",),
        transfer_to=("gen_ai.handoff.to_agent",),
        error_type=("error.type",),
    ),
    flat_input=("gen_ai.prompt.",),
    flat_output=("gen_ai.completion.",),
)
