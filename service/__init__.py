"""The service around the models: time, storage, HTTP, files and the command line."""
