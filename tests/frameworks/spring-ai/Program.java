// Runs one scenario of program.py: java Program.java SCENARIO
import io.micrometer.observation.ObservationRegistry;
import io.micrometer.tracing.handler.DefaultTracingObservationHandler;
import io.micrometer.tracing.otel.bridge.OtelCurrentTraceContext;
import io.micrometer.tracing.otel.bridge.OtelTracer;
import io.opentelemetry.api.common.AttributeKey;
import io.opentelemetry.api.common.Attributes;
import io.opentelemetry.exporter.otlp.http.trace.OtlpHttpSpanExporter;
import io.opentelemetry.sdk.resources.Resource;
import io.opentelemetry.sdk.trace.SdkTracerProvider;
import io.opentelemetry.sdk.trace.export.BatchSpanProcessor;
import org.springframework.ai.chat.client.ChatClient;
import org.springframework.ai.chat.client.advisor.MessageChatMemoryAdvisor;
import org.springframework.ai.chat.memory.ChatMemory;
import org.springframework.ai.chat.memory.MessageWindowChatMemory;
import org.springframework.ai.model.tool.ToolCallingManager;
import org.springframework.ai.openai.OpenAiChatModel;
import org.springframework.ai.openai.OpenAiChatOptions;
import org.springframework.ai.openai.api.OpenAiApi;
import org.springframework.ai.retry.NonTransientAiException;
import org.springframework.ai.tool.annotation.Tool;
import org.springframework.ai.tool.observation.ToolCallingContentObservationFilter;

public class Program {
    @Tool(description = "Look at a bicycle.")
    public String inspect(String part) {
        return "Worn.";
    }

    @Tool(description = "Replace a part.")
    public String replace(String part) {
        if (part.equals("frame")) {
            throw new IllegalStateException("None is in stock.");
        }
        return "Replaced.";
    }

    @Tool(description = "Give a price.", returnDirect = true)
    public String quote(String part) {
        return "Twelve pounds.";
    }

    public static void main(String[] arguments) {
        String url = System.getenv("OTEL_EXPORTER_OTLP_ENDPOINT");
        var exporter = OtlpHttpSpanExporter.builder().setEndpoint(url + "/v1/traces").build();
        var provider = SdkTracerProvider.builder()
                .setResource(Resource.create(Attributes.of(AttributeKey.stringKey("service.name"), "workshop")))
                .addSpanProcessor(BatchSpanProcessor.builder(exporter).build())
                .build();
        var tracer = new OtelTracer(provider.get("org.springframework.boot"), new OtelCurrentTraceContext(), event -> {});
        var registry = ObservationRegistry.create();
        registry.observationConfig()
                .observationHandler(new DefaultTracingObservationHandler(tracer))
                .observationFilter(new ToolCallingContentObservationFilter());
        var model = OpenAiChatModel.builder()
                .openAiApi(OpenAiApi.builder().baseUrl(url).apiKey("mock").build())
                .defaultOptions(OpenAiChatOptions.builder().model("gpt-4o-mini").build())
                .toolCallingManager(ToolCallingManager.builder().observationRegistry(registry).build())
                .observationRegistry(registry)
                .build();
        var request = ChatClient.create(model, registry)
                .prompt("Can you mend my chain?")
                .system("You are mechanic.")
                .tools(new Program())
                .advisors(MessageChatMemoryAdvisor.builder(MessageWindowChatMemory.builder().build()).build())
                .advisors(advisor -> advisor.param(ChatMemory.CONVERSATION_ID, "repair-7"));
        try (provider) {
            request.call().content();
        } catch (NonTransientAiException refusal) {
            if (!arguments[0].equals("failed")) {
                throw refusal;
            }
        }
    }
}
