"""A reactor's grey-box model, from history under the plant's own control."""
