// Runs one scenario of program.py: node program.mjs SCENARIO
import process from 'node:process';
import { openAI } from '@genkit-ai/compat-oai/openai';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BatchSpanProcessor, NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { genkit, z } from 'genkit/beta';
import { disableGenkitOTelInitialization } from 'genkit/tracing';

const scenario = process.argv[2];
disableGenkitOTelInitialization();
const provider = new NodeTracerProvider({
  resource: resourceFromAttributes({ 'service.name': 'harbour' }),
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
provider.register();

const ai = genkit({ plugins: [openAI({ maxRetries: 0 })], model: openAI.model('gpt-4o-mini') });
const inputSchema = z.object({ boat: z.string() });
const tide = ai.defineTool({ name: 'tide', description: 'Read the tide.', inputSchema }, async () => 'High at noon.');
const moor = ai.defineTool({ name: 'moor', description: 'Moor a boat.', inputSchema }, async ({ boat }) => {
  if (boat === 'tanker') throw new Error('No berth is long enough.');
  return 'Moored.';
});
const askPilot = ai.defineTool({ name: 'ask_pilot', description: 'Ask the pilot.', inputSchema }, ({ boat }) => pilot(boat));

/** @type {(name: string) => (prompt: string) => Promise<string>} */
const flow = (name) =>
  ai.defineFlow(name, async (prompt) => {
    const request = { system: `You are ${name}.`, prompt, tools: [tide, moor, askPilot] };
    return (await (scenario === 'streaming' ? ai.generateStream(request).response : ai.generate(request))).text;
  });
const [master, pilot, keeper] = ['master', 'pilot', 'keeper'].map(flow);

const question = 'Can the ketch come in?';
const both = ai.defineFlow('watch', () => Promise.all([pilot(question), keeper(question)]));
const failure = await (scenario === 'parallel' ? both() : master(question)).then(() => null, (error) => error);
await provider.shutdown();
const mustFail = ['failed', 'tool_error'].includes(scenario);
if (mustFail !== Boolean(failure)) throw failure ?? new Error('The run should have failed.');
