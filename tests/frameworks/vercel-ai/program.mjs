// Runs one scenario of program.py: node program.mjs VARIANT SCENARIO
import { setTimeout as sleep } from 'node:timers/promises';
import { createOpenAI } from '@ai-sdk/openai';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BatchSpanProcessor, NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import * as ai from 'ai';
import { z } from 'zod';

const [variant, scenario] = process.argv.slice(2);
const major = Number(variant[1]);
const streaming = scenario.endsWith('_streaming');
const content = !scenario.startsWith('no_content');

const openai = createOpenAI({ baseURL: process.env.OPENAI_BASE_URL });
const provider = new NodeTracerProvider({
  resource: resourceFromAttributes({ 'service.name': 'garden' }),
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
provider.register();
if (major >= 7) {
  const { LegacyOpenTelemetry, OpenTelemetry } = await import('@ai-sdk/otel');
  const supplemental = { agentSpanName: 'functionId', usage: true, providerMetadata: true, runtimeContext: true };
  const options = variant === 'v7-supplemental' ? supplemental : {};
  ai.registerTelemetry(variant === 'v7-legacy' ? new LegacyOpenTelemetry() : new OpenTelemetry(options));
}

const schema = z.object({ bed: z.string() });
const tool = (execute, extra) => ai.tool({ [major === 4 ? 'parameters' : 'inputSchema']: schema, execute, ...extra });
// Before version 5, a tool that throws ends the run, so the caller has to catch in order to recover.
const ask = (name) => tool(({ bed }) => (major === 4 ? run(name, bed).catch(() => 'No answer.') : run(name, bed)));
const tools = {
  test_soil: tool(async () => 'pH 6.5 🌱'),
  water: tool(async ({ bed }) => {
    if (bed === 'dry') throw new Error('The hose leaks.');
    return 'Watered.';
  }),
  fell_tree: tool(async () => 'Felled.', major === 6 ? { needsApproval: true } : {}),
  ask_botanist: ask('botanist'),
  ask_chemist: ask('chemist'),
};

function settings(name) {
  const telemetry = { isEnabled: true, functionId: name, recordInputs: content, recordOutputs: content };
  const context = { sessionId: 'visit-7', userId: 'ada' };
  return {
    model: streaming || major < 6 ? openai.chat('gpt-4o-mini') : openai('gpt-4o-mini'),
    [major >= 6 ? 'instructions' : 'system']: `You are ${name}.`,
    maxRetries: scenario === 'retried' ? 1 : 0,
    ...(major >= 7
      ? { runtimeContext: context, telemetry: { ...telemetry, includeRuntimeContext: { sessionId: true, userId: true } } }
      : { experimental_telemetry: { ...telemetry, metadata: context } }),
  };
}

function start(name, prompt) {
  const steps = major === 4 ? { maxSteps: 9 } : { stopWhen: ai.stepCountIs(9) };
  const all = { ...settings(name), ...steps, tools };
  if (major < 6) return (streaming ? ai.streamText : ai.generateText)({ ...all, prompt });
  const agent = new ai.ToolLoopAgent({ ...all, id: name, toolApproval: { fell_tree: 'user-approval' } });
  return streaming ? agent.stream({ prompt }) : agent.generate({ prompt });
}

async function run(name, prompt = 'How are the roses? 🌹') {
  const result = await start(name, prompt);
  if (!streaming) return result.text;
  let failure;
  for await (const part of result.fullStream) if (part.type === 'error') failure = part.error;
  if (failure) throw failure;
  return result.text;
}

const underRoot = (work) =>
  provider.getTracer('garden').startActiveSpan('morning round', (span) => work().finally(() => span.end()));
const special = {
  sequence: () => underRoot(async () => run('chemist', await run('botanist'))),
  parallel: () => underRoot(() => Promise.all([run('botanist'), run('chemist')])),
  structured_output: () =>
    ai.generateObject({ ...settings('gardener'), system: 'You are gardener.', mode: 'json', schema, prompt: 'Pick a bed.' }),
};

const mustFail = scenario.startsWith('failed') || (major === 4 && scenario.startsWith('tool_error'));
const failure = await (special[scenario]?.() ?? run('gardener')).then(() => null, (error) => error);
// A stream's spans end a moment after its last part.
await sleep(100);
await provider.shutdown();
if (mustFail !== Boolean(failure)) throw failure ?? new Error('The run should have failed.');
