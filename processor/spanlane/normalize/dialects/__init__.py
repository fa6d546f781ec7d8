"""One module for each convention or framework. Where two claim the same fact, the earlier here wins."""

from spanlane.normalize.dialects import (
    adk,
    agent_framework,
    genai,
    langfuse,
    langgraph,
    langsmith,
    llama_index,
    logfire,
    mcp,
    mlflow,
    openinference,
    openlit,
    pydantic_ai,
    traceloop,
    vercel,
)

DIALECTS = (
    vercel.DIALECT,
    logfire.DIALECT,
    logfire.AGENTS_SDK,
    mlflow.DIALECT,
    langfuse.DIALECT,
    langsmith.DIALECT,
    genai.DIALECT,
    openinference.DIALECT,
    traceloop.DIALECT,
    openlit.DIALECT,
    mcp.DIALECT,
    adk.DIALECT,
    agent_framework.DIALECT,
    langgraph.DIALECT,
    llama_index.DIALECT,
    pydantic_ai.DIALECT,
)
