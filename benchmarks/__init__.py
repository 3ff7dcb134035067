"""Commands that measure the node and write the figures in docs/. Run them from the checkout."""
