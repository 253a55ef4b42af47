const ov::Tensor image = ov::zeros({28, 28}, ov::uint8);
