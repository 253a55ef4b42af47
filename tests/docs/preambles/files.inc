const ov::Model model = ov::load_model("model.keras");
