"""`spanlane import`: read files of traces and logs, and send what they hold to the server."""
