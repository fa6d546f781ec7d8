service: {telemetry: {metrics: {level: none}}}
