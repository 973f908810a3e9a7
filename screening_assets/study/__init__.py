"""A study folder: its settings, layout, table schemas, store, SQL views and exports."""
