// Runs one scenario of program.py: node program.mjs SCENARIO
import process from 'node:process';
import { setTimeout as sleep } from 'node:timers/promises';
import { createOpenAI } from '@ai-sdk/openai';
import { Mastra } from '@mastra/core';
import { Agent } from '@mastra/core/agent';
import { createTool } from '@mastra/core/tools';
import { createStep, createWorkflow } from '@mastra/core/workflows';
import { Observability } from '@mastra/observability';
import { OtelExporter } from '@mastra/otel-exporter';
import { z } from 'zod';

const scenario = process.argv[2];
const model = createOpenAI({ baseURL: process.env.OPENAI_BASE_URL }).chat('gpt-4o-mini');
const loaf = z.object({ loaf: z.string() });
const tools = {
  weigh: createTool({ id: 'weigh', description: 'Weigh a loaf.', inputSchema: loaf, execute: async () => '800 g' }),
  bake: createTool({
    id: 'bake',
    description: 'Bake a loaf.',
    inputSchema: loaf,
    execute: async (input) => {
      if (input.loaf === 'burnt') throw new Error('The oven is too hot.');
      return 'Baked.';
    },
  }),
};

/** @type {(name: string, agents?: Record<string, Agent>) => Agent} */
const agent = (name, agents) => new Agent({ id: name, name, instructions: `You are ${name}.`, model, tools, agents });
const miller = agent('miller');
const taster = agent('taster');
const baker = agent('baker', { miller, taster });

const prompt = z.object({ prompt: z.string() });
const morning = createWorkflow({ id: 'morning', inputSchema: prompt, outputSchema: z.any() })
  .parallel([createStep(miller), createStep(taster)])
  .commit();

const endpoint = `${process.env.OTEL_EXPORTER_OTLP_ENDPOINT}/v1/traces`;
const exporter = new OtelExporter({ provider: { custom: { endpoint, protocol: 'http/json' } } });
const mastra = new Mastra({
  agents: { baker, miller, taster },
  workflows: { morning },
  logger: false,
  observability: new Observability({ configs: { otel: { serviceName: 'bakery', exporters: [exporter] } } }),
});

async function run() {
  const question = 'Is the rye ready?';
  const tracingOptions = { metadata: { threadId: 'order-7' } };
  if (scenario === 'parallel') {
    const workflow = await mastra.getWorkflow('morning').createRun();
    return workflow.start({ inputData: { prompt: question }, tracingOptions });
  }
  const options = { maxSteps: 9, modelSettings: { maxRetries: 0 }, tracingOptions };
  if (scenario === 'streaming') return (await mastra.getAgent('baker').stream(question, options)).text;
  return mastra.getAgent('baker').generate(question, options);
}

const failure = await run().then(() => null, (error) => error);
// A stream's spans end a moment after its last part.
await sleep(200);
await mastra.shutdown();
if ((scenario === 'failed') !== Boolean(failure)) throw failure ?? new Error('The run should have failed.');
