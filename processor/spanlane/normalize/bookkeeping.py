"""The tags and metadata that frameworks write for themselves, which say nothing about a run."""

import re

from spanlane.common.memo import Memo

_KEYS = re.compile(
    r"(?:_|langgraph_|checkpoint_|ls_|lc_|LANGSMITH_|LANGCHAIN_|gen_ai\.|event_loop\.|mlflow\.).*"
    r"|openai_(?:trace|span|parent)_id|is_langchain_root|usage_metadata|revision_id|versions|error\.type|headers"
    r"|tool_call_id|toolCallId|toolName|runId|run_attempt|output_type|modelMetadata|providerMetadata"
)
_TAGS = re.compile(
    r"(?:seq:step|graph:step|map:key|retry:attempt|langsmith):.*|(?:branch|condition):(?:\d+|default)|nostream"
)

IS_FRAMEWORK_KEY: Memo[str, bool] = Memo(lambda name: bool(_KEYS.fullmatch(name)), len)
IS_FRAMEWORK_TAG: Memo[str, bool] = Memo(lambda tag: bool(_TAGS.fullmatch(tag)), len)

FRAMEWORK_TAGS_BY_KEY = {"logfire.tags": "LLM"}

_STEP_KEYS = (
    "id object created_at status model model_name stream streaming stop temperature top_p max_tokens "
    "max_completion_tokens response_format tools tool_choice parallel_tool_calls handoffs color"
)
STEP_KEYS = frozenset(_STEP_KEYS.split())
"""Instrumentations copy these settings and results into a step's metadata. At the top of a run they are the app's."""
