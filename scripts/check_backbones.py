"""Hold from_keras to Keras on each of KerasHub's backbones, tiny. Needs KerasHub and the Python package.

    python scripts/check_backbones.py
    python scripts/check_backbones.py Gemma ViT --device xla-cpu --replicas 3

Each gets random weights, and its outputs are compared on a batch that has padding. A name leaves out the word
"Backbone".
"""

import argparse
import importlib
import inspect
import os
import sys
import time
import traceback
from typing import Any

os.environ.setdefault("KERAS_BACKEND", "jax")
os.environ.setdefault("JAX_PLATFORMS", "cpu")
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")  # compiling takes most of the time

import keras
import keras_hub
import numpy as np
import octavo

ROWS, LENGTH, SIDE, VOCABULARY = 5, 10, 32, 40
TOLERANCE = 1e-3
UNCOMPILABLE = ("StableDiffusion3",)  # Keras can run these only eagerly


class Part:
    """A backbone or a layer of one, by its name in KerasHub or its path under keras_hub.src.models."""

    def __init__(self, name: str, /, **options: Any):
        self.name, self.options = name, options

    def find(self) -> Any:
        if "." in self.name:
            module, _, name = self.name.rpartition(".")
            return getattr(importlib.import_module(f"keras_hub.src.models.{module}"), name)
        found = getattr(keras_hub.models, f"{self.name}Backbone", None)
        return found or getattr(keras_hub.models, self.name, None) or getattr(keras_hub.layers, self.name)

    def build(self) -> Any:
        kind = self.find()
        names = inspect.signature(kind.__init__).parameters
        sizes = {name: size for name in names if (size := size_for(name)) is not None}
        usual = next((part.options for part in USUAL_PARTS if part.name == self.name), {})
        options = sizes | usual | self.options
        return kind(**{name: x.build() if isinstance(x, Part) else x for name, x in options.items()})


# A parameter takes the value of the first row that has an ending of its name.
SIZES: list[tuple[str, Any]] = [
    ("vocabulary_size vocab_size vocab_size_per_layer_input", VOCABULARY),
    ("key_value_heads", 1),
    ("num_heads query_heads attention_heads key_heads value_heads", 2),
    ("num_layers layers_enc layers_dec hidden_layers encoder_layers decoder_layers", 2),
    ("head_dim head_size", 8),
    ("hidden_dim hidden_size embedding_dim embed_dim projection_dim projection_filters filter_dim", 16),
    ("intermediate_dim intermediate_size mlp_dim ffn_dim", 24),
    ("max_sequence_length coder_sequence_length position_embeddings", 32),
    ("sliding_window sliding_window_size patch_size num_experts _lora", 4),
    ("top_k num_experts_per_token", 2),
    ("image_shape", (SIDE, SIDE, 3)),
    ("image_size", SIDE),
    ("layer_types", ["sliding_attention", "full_attention"]),
]


def size_for(parameter: str) -> Any:
    return next((size for endings, size in SIZES if parameter.endswith(tuple(endings.split()))), None)


def stackwise(**options: Any) -> dict[str, Any]:
    return {f"stackwise_{name}": value for name, value in options.items()}


def towers(family: str) -> dict[str, Part]:
    return {"vision_encoder": Part(f"{family}VisionEncoder"), "text_encoder": Part(f"{family}TextEncoder")}


# fmt: off
HYBRID = {"layer_types": ["linear_attention", "full_attention"]}

# What the table of sizes does not give.
USUAL_PARTS = [
    Part("BASNet", num_classes=1, projection_filters=64, image_encoder=Part("ResNet",
         image_shape=(None, None, 3), **stackwise(num_filters=[64] * 6, num_blocks=[1] * 6,
         num_strides=[1, 2, 2, 2, 2, 2]))),
    Part("BLIP2", vision_encoder=Part("BLIP2VisionEncoder", use_patch_bias=True, use_class_token=True,
         use_mha_bias=True, use_mlp_bias=True, dropout_rate=0.0, layer_norm_epsilon=1e-5,
         initializer_range=0.02), qformer=Part("BLIP2QFormer", num_query_tokens=3, vision_dim=16,
         cross_attention_frequency=1, dropout=0.0, layer_norm_epsilon=1e-5),
         language_model=Part("BLIP2CustomOPT", num_query_tokens=3, dropout=0.0)),
    Part("CLIP", **towers("CLIP")),
    Part("CSPNet", stem_filters=8, stem_kernel_size=3, stem_strides=1, block_type="dark_block",
         stage_type="dark", **stackwise(depth=[1, 1], strides=[1, 2], num_filters=[8, 16])),
    Part("DFine", backbone=Part("HGNetV2", out_features=["stage1", "stage2"]), decoder_in_channels=[16, 16],
         num_labels=3, num_denoising=0, learn_initial_query=False, num_queries=5,
         anchor_image_size=(SIDE, SIDE), feat_strides=[4, 8], num_feature_levels=2,
         encoder_in_channels=[16, 32], encode_proj_layers=[1], num_encoder_layers=1, hidden_expansion=1.0,
         depth_multiplier=0.5, eval_idx=-1, decoder_n_points=[2, 2], num_lqe_layers=2,
         out_features=["stage1", "stage2"]),
    Part("DebertaV3", bucket_size=8),
    Part("DeepLabV3", image_encoder=Part("ResNet"), spatial_pyramid_pooling_key="P3",
         low_level_feature_key="P2", upsampling_size=2, dilation_rates=[2, 3]),
    Part("DenseNet", stackwise_num_repeats=[1, 2], growth_rate=4),
    Part("DepthAnything", image_encoder=Part("DINOV2", apply_layernorm=True), reassemble_factors=[2, 0.5],
         neck_hidden_dims=[8, 16], head_in_index=-1, feature_keys=["stage1", "stage2"]),
    Part("DINOV2", position_embedding_shape=(24, 24, 3), num_register_tokens=1),
    Part("EfficientNet", input_shape=(SIDE, SIDE, 3), num_features=16, **stackwise(width_coefficients=[1, 1],
         depth_coefficients=[1, 1], kernel_sizes=[3, 3], num_repeats=[1, 2], input_filters=[8, 8],
         output_filters=[8, 16], expansion_ratios=[1, 2], squeeze_and_excite_ratios=[0, 0.25], strides=[1, 2],
         block_types=["fused", "unfused"])),
    Part("Flux", input_channels=8, mlp_ratio=2.0, depth=1, depth_single_blocks=1, axes_dim=[2, 2, 4],
         theta=100, use_bias=True, image_shape=(6, 8), text_shape=(4, 8), image_ids_shape=(6, 3),
         text_ids_shape=(4, 3), y_shape=(8,)),
    Part("Gemma", attention_logit_soft_cap=5.0, use_sliding_window_attention=True),
    Part("Gemma3n", pad_token_id=0, intermediate_size=[24, 24], hidden_activation="gelu_approximate",
         rope_theta=1e4, hidden_size_per_layer_input=8, altup_num_inputs=2, laurel_rank=2),
    Part("HGNetV2", depths=[1, 1], embedding_size=8, hidden_sizes=[16, 32], stem_channels=[3, 8, 8],
         hidden_act="relu", use_learnable_affine_block=True, apply_downsample=[False, True],
         stackwise_stage_filters=[[8, 8, 16, 1, 1, 3], [16, 8, 32, 1, 1, 3]],
         use_lightweight_conv_block=[False, True]),
    Part("MetaCLIP2", **towers("MetaCLIP2")),
    Part("MiT", hidden_dims=[8, 16], max_drop_path_rate=0.1, layerwise_depths=[1, 1],
         layerwise_num_heads=[1, 2], layerwise_sr_ratios=[2, 1], layerwise_patch_sizes=[7, 3],
         layerwise_strides=[4, 2]),
    Part("MobileNet", output_num_filters=16, depthwise_filters=8, depthwise_stride=2,
         depthwise_residual=False, last_layer_filter=16, squeeze_and_excite=0.5,
         **stackwise(expansion=[[16, 24]], num_blocks=[2], num_filters=[[8, 8]], kernel_size=[[3, 5]],
         num_strides=[[2, 1]], se_ratio=[[None, 0.25]], activation=[["relu", "hard_swish"]],
         padding=[[1, 2]])),
    Part("MobileNetV5", num_features=16, msfa_output_resolution=4,
         **stackwise(block_types=[["er"], ["uir", "mqa"]], num_blocks=[1, 2], num_filters=[[8], [16, 16]],
         strides=[[2], [2, 1]], act_layers=[["relu"], ["gelu", "gelu"]], exp_ratios=[[2.0], [2.0, 0.0]],
         se_ratios=[[0.0], [0.0, 0.0]], dw_kernel_sizes=[[0], [3, 3]], dw_start_kernel_sizes=[[0], [3, 0]],
         dw_end_kernel_sizes=[[0], [0, 0]], exp_kernel_sizes=[[3], [0, 0]], pw_kernel_sizes=[[1], [0, 0]],
         num_heads=[[0], [0, 2]], key_dims=[[0], [0, 8]], value_dims=[[0], [0, 8]], kv_strides=[[0], [0, 1]],
         use_cpe=[[False], [False, False]])),
    Part("PARSeq", image_encoder=Part("ViT", use_class_token=False), max_label_length=LENGTH,
         num_decoder_heads=2),
    Part("Qwen3_5", **HYBRID),
    Part("Qwen3_5Moe", **HYBRID),
    Part("ResNet", input_conv_filters=[64], input_conv_kernel_sizes=[7], block_type="basic_block",
         **stackwise(num_filters=[64, 8, 16], num_blocks=[1, 1, 1], num_strides=[1, 2, 2])),
    Part("RetinaNet", image_encoder=Part("ResNet"), min_level=2, max_level=4, use_p5=True),
    Part("SAM", image_encoder=Part("ViTDet"), prompt_encoder=Part("SAMPromptEncoder",
         image_embedding_size=(8, 8), input_image_size=(SIDE, SIDE)), mask_decoder=Part("SAMMaskDecoder")),
    Part("SAM3PromptableConcept", vision_encoder=Part("SAM3VisionEncoder",
         fpn_scale_factors=[4.0, 2.0, 1.0, 0.5], window_size=4, pretrain_image_shape=(16, 16, 3),
         global_attn_indexes=[1]), text_encoder=Part("SAM3TextEncoder"),
         geometry_encoder=Part("SAM3GeometryEncoder", roi_size=2), detr_encoder=Part("SAM3DetrEncoder"),
         detr_decoder=Part("SAM3DetrDecoder", num_queries=3), mask_decoder=Part("SAM3MaskDecoder",
         num_upsampling_stages=3)),
    Part("SegFormer", image_encoder=Part("MiT")),
    Part("SigLIP", **towers("SigLIP")),
    Part("SigLIPTextEncoder", max_sequence_length=LENGTH),
    Part("SmolLM3", attention_bias=False, attention_dropout=0.0, rope_layer_enabled_list=[True, False],
         mlp_bias=False, layer_norm_epsilon=1e-5, rope_theta=1e4, partial_rotary_factor=1.0),
    Part("StableDiffusion3", mmdit_position_size=8, mmdit_qk_norm="rms_norm",
         mmdit_dual_attention_indices=[0], clip_l=Part("CLIPTextEncoder", intermediate_output_index=-2),
         clip_g=Part("CLIPTextEncoder", intermediate_output_index=-2),
         vae=Part("vae.vae_backbone.VAEBackbone", encoder_num_filters=[32] * 4, encoder_num_blocks=[1] * 4,
         decoder_num_filters=[32] * 4, decoder_num_blocks=[1] * 4)),
    Part("SwinTransformer", depths=[2, 2], num_heads=[2, 2], window_size=4),
    Part("VGG", **stackwise(num_repeats=[1, 2], num_filters=[4, 8])),
    Part("VideoPrism", num_frames=2, num_spatial_layers=1, num_temporal_layers=1, num_auxiliary_layers=1,
         num_text_layers=1),
    Part("ViTDet", global_attention_layer_indices=[1], num_output_channels=16, window_size=3),
    Part("Whisper", num_mels=6),
    Part("Xception", **stackwise(conv_filters=[[4, 8], [16, 16], [16, 16], [24, 24]],
         pooling=[False, True, False, False])),
]
# fmt: on
# Of a row, by the input's name, where the usual sizes do not suit.
SHAPES = {"encoder_input_values": (1500, 1), "masks": (1, SIDE, SIDE, 1)}


def backbone_names() -> list[str]:
    """Once for a class that has several names, and without the abstract ones."""
    classes = {kind for kind in vars(keras_hub.models).values() if inspect.isclass(kind)}
    backbones = {kind.__name__ for kind in classes if issubclass(kind, keras_hub.models.Backbone)}
    return sorted(
        name.removesuffix("Backbone") for name in backbones - {"Backbone", "FeaturePyramidBackbone"}
    )


def rows_for(symbol: Any, rng: np.random.Generator) -> Any:
    open_size = SIDE if symbol.ndim == 4 else LENGTH
    shape = (ROWS, *SHAPES.get(symbol.name, (size or open_size for size in symbol.shape[1:])))
    if "mask" in symbol.name and symbol.ndim == 2:
        return (np.arange(shape[1]) < shape[1] - np.arange(ROWS)[:, None]).astype(symbol.dtype)
    if "token" in symbol.name or "steps" in symbol.name:
        return rng.integers(1, VOCABULARY, shape).astype(symbol.dtype)
    is_count = "float" not in symbol.dtype or "segment" in symbol.name
    return (rng.integers(0, 2, shape) if is_count else rng.normal(size=shape)).astype(symbol.dtype)


def relative_error(actual: Any, expected: Any) -> float:
    if actual.shape != expected.shape:
        raise ValueError(f"an output has shape {actual.shape}, not {expected.shape}")
    return float(np.linalg.norm(actual.astype(float) - expected) / (np.linalg.norm(expected) + 1e-9))


def check(name: str, **settings: Any) -> float:
    """The largest error of an output, as a share of its norm."""
    keras.utils.set_random_seed(1)
    rng = np.random.default_rng(1)
    model = Part(name).build()
    for weight in model.trainable_weights:  # many start at zero, or too small for their layer to show
        weight.assign(weight.numpy() + rng.normal(0, 0.1, weight.shape))
    x = keras.tree.map_structure(lambda symbol: rows_for(symbol, rng), model.input)
    model.run_eagerly = name in UNCOMPILABLE
    expected = model.predict_on_batch(x)
    if not any(np.ptp(y.astype(float), axis=0).any() for y in keras.tree.flatten(expected)):
        raise ValueError("Keras's outputs do not depend on the inputs")
    actual = octavo.from_keras(model, **settings).predict(x, verbose=0)
    outputs = zip(*map(keras.tree.flatten, (actual, expected, model.predict_on_batch(x))), strict=True)
    # An output that changes from call to call is drawn at random.
    return float(np.max([relative_error(a, b) for a, b, again in outputs if np.array_equal(b, again)]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=backbone_names())
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--replicas", type=int, default=1)
    parser.add_argument("--traceback", action="store_true", help="show where each failure came from")
    arguments = parser.parse_args()
    passed = 0
    for name in arguments.names:
        start = time.monotonic()
        try:
            error = check(name, device=arguments.device, replicas=arguments.replicas)
            passed += error <= TOLERANCE
            report = f"within {error:.0e}" if error <= TOLERANCE else f"FAILED: off by {error:.2g}"
        except Exception as failure:  # noqa: BLE001 - the other backbones are still checked
            report = f"FAILED: {traceback.format_exc() if arguments.traceback else failure}"
        print(f"{name} ({time.monotonic() - start:.0f} s): {report}", flush=True)
    print(f"{passed} of {len(arguments.names)} give Keras's outputs")
    return int(passed < len(arguments.names))


if __name__ == "__main__":
    sys.exit(main())
