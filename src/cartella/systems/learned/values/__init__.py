"""Learn values and mentions by choosing among the candidates that a note itself offers."""
