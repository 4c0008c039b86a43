"""From a failed node to the evidence about it. No LLM, and no judgement of the cause."""
