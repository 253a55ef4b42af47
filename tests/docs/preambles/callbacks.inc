const ov::Model model = ov::load_model("model.keras");
const ov::Tensor x = ov::load_array("data.npz", "x"), y = ov::load_array("data.npz", "y");
