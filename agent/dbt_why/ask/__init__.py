"""Questions: the conversation, its tools, the rules' answers and the LLM."""
