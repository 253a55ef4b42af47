const ov::Tensor ids = ov::arange(4), row_splits = ov::arange(3) * 2, clicks = ov::ones({2});
