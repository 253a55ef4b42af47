const ov::Sequential model{ov::Input({4}), ov::Dense(2)};
const ov::Tensor x = ov::load_array("data.npz", "x"), y = ov::load_array("data.npz", "y");
model.compile({.loss = ov::SparseCategoricalCrossentropy({.from_logits = true})});
