const ov::Sequential model{ov::Input({ov::none, ov::none, 3}), ov::GlobalAveragePooling2D(), ov::Dense(1)};
model.compile({.loss = "mse"});
const ov::Dataset batches = ov::Dataset::range(8).batch(2);
