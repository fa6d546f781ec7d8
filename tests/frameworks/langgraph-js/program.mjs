// Runs one scenario of program.py: node program.mjs SCENARIO
import process from 'node:process';
import { WritableStream } from 'node:stream/web';
import { LangChainInstrumentation } from '@arizeai/openinference-instrumentation-langchain';
import * as callbacks from '@langchain/core/callbacks/manager';
import { awaitAllCallbacks } from '@langchain/core/callbacks/promises';
import { Command, interrupt, MemorySaver, MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { ChatOpenAI } from '@langchain/openai';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BatchSpanProcessor, NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { createAgent, tool } from 'langchain';
import { z } from 'zod';

const scenario = process.argv[2];
const provider = new NodeTracerProvider({
  resource: resourceFromAttributes({ 'service.name': 'theatre' }),
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
provider.register();
new LangChainInstrumentation().manuallyInstrument(callbacks);

const model = new ChatOpenAI({ model: 'gpt-4o-mini', maxRetries: 0 });
const question = { messages: [{ role: 'user', content: 'Two seats for tonight?' }] };

/** @param {string} name @param {(input: { row: string }) => unknown} work */
const define = (name, work) => tool(work, { name, description: name, schema: z.object({ row: z.string() }) });
/** @type {import('@langchain/core/tools').StructuredToolInterface[]} */
const tools = [
  define('find_seats', () => 'Two are free.'),
  define('book', ({ row }) => {
    if (row === 'Z') throw new Error('There is no such row.');
    return 'Booked.';
  }),
  define('refund', () => interrupt('May I refund this?')),
  define('ask_usher', async () => (await usher.invoke(question)).messages.at(-1)?.content),
  define('transfer_to_cashier', () => new Command({ goto: 'cashier', graph: Command.PARENT })),
];
const [clerk, usher, cashier] = ['clerk', 'usher', 'cashier'].map(
  (name) => createAgent({ name, model, tools, systemPrompt: `You are ${name}.` }).graph,
);

function build() {
  const graph = new StateGraph(MessagesAnnotation).addNode('cashier', cashier);
  if (scenario === 'parallel') return graph.addNode('usher', usher).addEdge(START, 'usher').addEdge(START, 'cashier');
  return graph.addNode('clerk', clerk, { ends: ['cashier'] }).addEdge(START, 'clerk');
}

const inGraph = ['parallel', 'handoff', 'paused'].includes(scenario);
const app = inGraph ? build().compile({ checkpointer: new MemorySaver() }) : clerk;
const config = { configurable: { thread_id: 'show-7' } };
const stream = async () => (await app.stream(question, { ...config, streamMode: 'messages' })).pipeTo(new WritableStream());
const failure = await (scenario === 'streaming' ? stream() : app.invoke(question, config)).then(() => null, (/** @type {unknown} */ error) => error);
await awaitAllCallbacks();
await provider.shutdown();
if ((scenario === 'failed') !== Boolean(failure)) throw failure ?? new Error('The run should have failed.');
