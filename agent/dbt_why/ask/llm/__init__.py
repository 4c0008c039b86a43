"""The optional LLM: the client, the prompts and the check of each answer."""
