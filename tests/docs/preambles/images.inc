const ov::Sequential model{ov::Input({ov::none, ov::none, 3}), ov::GlobalAveragePooling2D(), ov::Dense(1)};
model.compile({.loss = "mse"});
