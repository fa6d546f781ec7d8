"""The model APIs that the stand-in speaks. Each module writes a reply plain, as a stream, and as an error."""
