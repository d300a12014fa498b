"""Moved."""

from store_agent.recommending.recommend import similar_items as similar_items
