"""M.html: one offline page that tells a control engineer whether to trust a model."""
