"""The features of `store_agent.recommending` over HTTP."""
