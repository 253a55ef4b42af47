"""Expressions in each framework's own functions, one a line.

`x` is a batch of shape (None, 4, 6), `p` is that between 0 and 1, and `ids` has shape (None, 4) and values
below 4. `w` is a weight of shape (6, 6). `rows` repeats a value without a batch for each row.
"""


def each(pattern, names):
    return [pattern.format(name) for name in names.split()]


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


TENSORFLOW = [
    *each("tf.math.{}(x)", "abs negative sign square exp expm1 erf erfc floor ceil round rint sin cos sinh"),
    *each("tf.math.{}(x)", "cosh tanh sigmoid log_sigmoid softplus atan asinh is_nan is_inf is_finite"),
    *each("tf.math.{}(p)", "sqrt rsqrt reciprocal log log1p erfinv tan asin acos atanh"),
    *each("tf.nn.{}(x * 4)", "relu relu6 elu selu softsign silu swish gelu leaky_relu softmax log_softmax"),
    *each("tf.math.{}(x, p)", "add subtract multiply divide truediv floordiv floormod maximum minimum atan2"),
    *each("tf.math.{}(x, y=0.5)", "equal not_equal less less_equal greater greater_equal squared_difference"),
    *each("tf.math.{}(x > 0, x < 1)", "logical_and logical_or logical_xor"),
    *each("tf.math.reduce_{}(x, [1, 2], True)", "sum mean max min prod logsumexp variance std"),
    *each("tf.reduce_{}(x > 0, axis=1)", "all any"),
    *each("rows(tf.reduce_{}(x))", "sum mean max"),
    *each("tf.{}(x, 1)", "argmax argmin cumsum sort argsort expand_dims"),
    *each("tf.{}(x)", "zeros_like ones_like identity stop_gradient convert_to_tensor linalg.diag"),
    *each("tf.linalg.{}(x[:, :, :4])", "diag_part trace matrix_transpose"),
    *each("tf.pad(x, [[0, 0], [1, 2], [0, 1]], '{}', 2.0)", "CONSTANT REFLECT SYMMETRIC"),
    *each("tf.nn.{}(image, 2, 1, 'SAME')", "max_pool max_pool2d avg_pool avg_pool2d"),
    *each("tf.image.{}(image)", "flip_left_right flip_up_down transpose rot90 rgb_to_grayscale"),
    *each("tf.image.resize(image, (7, 3), '{}')", "bilinear nearest"),
    *each("K.{}(x)", "sqrt square batch_flatten softmax relu expand_dims hard_sigmoid"),
    *each("K.{}(x, axis=-1)", "sum mean max std l2_normalize"),
    *lines("""
        tf.math.acosh(p + 1), tf.pow(p, x), tf.pow(2.0, x), tf.scalar_mul(2.0, x), tf.logical_not(x > 0)
        tf.math.divide_no_nan(x, tf.floor(x)), tf.math.multiply_no_nan(x / 0.0, x * 0)
        tf.math.xlogy(x * 0, x)
        tf.reduce_mean(ids - 2, 1), tf.math.count_nonzero(ids, 1), tf.add_n([x, p, x])
        tf.reshape(x, (tf.shape(x)[0], 2 * x.shape[-1], -1)), tf.reshape(tf.reshape(x, [-1, 24]), tf.shape(x))
        tf.reshape(x, tf.concat([tf.shape(x)[:-1], [2, 3]], 0)), tf.reshape(x, [-1] + x.shape.as_list()[1:])
        tf.reshape(x, tf.stack([tf.shape(x)[0], tf.reduce_prod(tf.shape(x)[1:])]))
        tf.ones(tf.shape(x) * [1, 2, 1]), tf.zeros(tf.unstack(tf.shape(x))[:2], x.dtype)
        tf.ones([tf.shape(x)[0]] + x.get_shape()[1:].as_list())
        tf.ones((len(x.shape), x.shape.rank))[0, 0] * x
        x / tf.math.sqrt(tf.cast(tf.shape(x)[-1], tf.float32)), x * tf.cast(tf.size(x[:, 0]), x.dtype)
        x * float(x.dtype == tf.float32) * float(ids.dtype.is_integer), tf.ensure_shape(x, [None, 4, 6])
        tf.constant(2.0) * x - tf.ones([6]), x * tf.constant(2.0), tf.multiply(x, np.ones(6))
        tf.cast(x, "int32")
        tf.fill([tf.shape(x)[0], 2], 3.0), tf.eye(2, 3, batch_shape=[tf.shape(x)[0]])
        tf.broadcast_to(w, (tf.shape(x)[0], 6, 6)), tf.tile(w[tf.newaxis], [tf.shape(x)[0], 1, 2])
        tf.concat([x, p], -1), tf.stack([x, p], 2), tf.unstack(x, axis=1), tf.squeeze(x[:, :1], [1])
        tf.split(x, 2, -1), tf.split(x, [1, -1, 2], 2), tf.slice(x, [0, 1, 2], [-1, 2, -1])
        tf.transpose(x, [0, 2, 1]), x @ tf.transpose(w), tf.tile(x, [1, 2, 1]), tf.repeat(x, 2, axis=1)
        tf.reverse(x, [1]), tf.roll(x, [1, -2], [1, 2]), tf.where(x > 0, x, 0.0), tf.where(x > 0, 1.0, 2.0)
        tf.gather(w, ids), tf.gather(x, [2, 0], axis=2), tf.gather(x, 1, axis=1)
        tf.nn.embedding_lookup(w, ids)
        tf.gather(x, ids, batch_dims=1), tf.gather(x, ids, axis=2, batch_dims=1)
        tf.gather(x, ids, batch_dims=2)
        tf.gather_nd(w, tf.stack([ids, ids + 1], -1))
        tf.gather_nd(x, tf.reshape(ids, [-1, 2, 2]), batch_dims=1)
        tf.one_hot(ids - 1, 3), tf.one_hot(ids, 4, 0.9, 0.1, axis=1), tf.sequence_mask(ids, 5)
        tf.matmul(x, w, transpose_b=True), tf.matmul(x, p, transpose_a=True), tf.linalg.matvec(x, w[0])
        tf.einsum("bij,jk->bik", x, w), tf.tensordot(x, w, 1), tf.tensordot(x, w, [[2], [1]])
        tf.linalg.band_part(x, -1, 0), tf.linalg.band_part(x, 1, 2)
        tf.cumsum(x, 2, exclusive=True, reverse=True), tf.math.cumprod(x, 1, exclusive=True)
        tf.math.top_k(x, 2).values, tf.nn.top_k(x, k=3)[1], tf.sort(x, direction="DESCENDING")
        tf.sort(ids, direction="DESCENDING"), tf.gather(x, ids, batch_dims=-1)
        tf.clip_by_value(x, -0.5, 0.2), tf.clip_by_norm(x, 2.0, [2]), tf.clip_by_global_norm([x, p], 2.0)[0]
        tf.norm(x, axis=-1), tf.norm(x, np.inf, 1), tf.norm(x, "fro", [1, 2]), tf.nn.l2_normalize(x, 1)
        tf.cond(tf.reduce_sum(w) > 0, lambda: x, lambda: p), x * tf.nn.l2_loss(w), tf.nn.bias_add(x, w[0])
        tf.nn.gelu(x, True), tf.nn.leaky_relu(x, 0.3), tf.nn.softmax(x, 1), tf.nn.silu(x, 2.0)
        tf.nn.batch_normalization(x, *tf.nn.moments(x, [1], keepdims=True), None, w[0], 0.01)
        tf.nn.sigmoid_cross_entropy_with_logits(labels=p, logits=x)
        tf.nn.weighted_cross_entropy_with_logits(p, x, 2.0), tf.nn.softmax_cross_entropy_with_logits(p, x)
        tf.nn.sparse_softmax_cross_entropy_with_logits(ids, x)
        tf.nn.conv2d(image, tf.reshape(w, (2, 2, 3, 3)), [1, 2, 1, 1], "SAME")
        tf.nn.depthwise_conv2d(image, tf.reshape(w, (2, 2, 3, 3)), [1, 1, 1, 1], "VALID")
        tf.nn.space_to_depth(image, 2), tf.nn.depth_to_space(tf.reshape(x, (-1, 1, 3, 8)), 2)
        tf.image.extract_patches(image, [1, 2, 2, 1], [1, 2, 2, 1], [1, 1, 1, 1], "VALID")
        tf.image.crop_to_bounding_box(image, 1, 0, 2, 1), tf.image.total_variation(image)
        tf.image.grayscale_to_rgb(x[..., None])
        K.dot(x, w), K.batch_dot(x, p, axes=2), K.clip(x, 0, 1), K.concatenate([x, p]), K.cast(ids, "float32")
        K.binary_crossentropy(p, p), K.categorical_crossentropy(p, p), K.reshape(x, K.shape(x))
        tf.function(lambda x: tf.tanh(x @ w))(x), imported(x), kept[0](x), kept[1](x, w)
        kept[1](x, kept[0](w))
    """),
]
TENSORFLOW_OF_ANY_LENGTH = lines("""
    x + tf.cast(tf.range(tf.shape(x)[1]), x.dtype)[:, None], tf.sequence_mask(ids, tf.shape(x)[1])
    x[:, :, :1] * tf.linalg.band_part(tf.ones((tf.shape(x)[1], tf.shape(x)[1])), -1, 0)
    x[:, :, :1] * tf.eye(tf.shape(x)[1]), tf.reshape(x, [-1, tf.shape(x)[1] * 2, 3])
""")
TORCH = [
    *each("torch.{0}(x), x.{0}()", "abs neg sign square exp expm1 erf floor ceil round trunc sin cos sinh"),
    *each("torch.{0}(x), x.{0}()", "cosh tanh sigmoid relu atan asinh isnan isinf isfinite clone detach"),
    *each("torch.{}(p)", "sqrt rsqrt reciprocal log log2 log10 log1p erfinv tan asin acos atanh"),
    *each("F.{}(x * 4)", "relu relu6 elu selu silu softsign softplus logsigmoid hardsigmoid hardswish mish"),
    *each("F.{}(x)", "gelu leaky_relu glu normalize"),
    *each("torch.{0}(p, x), p.{0}(x)", "add sub mul div pow maximum minimum max min eq ne lt le gt ge atan2"),
    *each("torch.{0}(x, 1), x.{0}(dim=-1, keepdim=True)", "sum mean prod amax amin logsumexp var std"),
    *each("torch.{0}(x, 1), x.{0}(dim=-1)", "max min argmax argmin softmax log_softmax cumsum unsqueeze"),
    *each("x.{}()", "float int long bool contiguous tril triu"),
    *each("rows(F.{}(p, p * p))", "mse_loss l1_loss binary_cross_entropy binary_cross_entropy_with_logits"),
    *lines("""
        torch.remainder(x, p), torch.floor_divide(x, p), (x > 0).all(1), (x > 0).any(dim=1), x.sum(axis=1)
        x.view(x.size(0), -1), x.reshape((x.shape[0], 2, 12)), torch.reshape(x, (x.size(0), 24)), x.flatten(1)
        x.permute(0, 2, 1), torch.permute(x, (0, 2, 1)), x.transpose(1, 2), x.mT, x @ w.value.T
        x @ torch.t(w)
        x.squeeze(1), x[:, :1].squeeze(1), x[:, :1].expand(-1, 3, -1), x[:, :1].expand_as(x)
        x.repeat(1, 2, 1)
        x.chunk(4, dim=2), x.split([1, 3], 1), torch.split(x, 4, -1), x.unbind(1), x.repeat_interleave(2, 1)
        torch.cat([x, p], dim=1), torch.stack((x, p), -1), x.flip(1), torch.roll(x, 1, 2)
        x.flatten(1).view_as(x)
        x.gather(2, ids.long()[:, :2, None]), torch.index_select(x, 1, torch.tensor([2, 0]))
        x.clamp(min=0), torch.clamp(x, -0.5, 0.5), x.masked_fill(x > 0, -2), torch.where(x > 0, x, 0.0)
        (x + torch.arange(4)[:, None] / 9).topk(2, dim=1, largest=False)
        x.topk(2).values, x.norm(dim=-1), torch.norm(x, 1, 1)
        torch.linalg.vector_norm(x, 3, dim=1), x.var(1, unbiased=False), x.std(dim=(1, 2), correction=2)
        ids.to(x.dtype), x.to(x.device), x.to(device=x.device, dtype=torch.int32), ids.type_as(x), ids.to(x)
        x * float(x.dtype == torch.float32) * x.dim(), torch.tensor(2.0) * x - torch.ones(6)
        x * torch.ones(6)
        torch.zeros(x.size(0), 2, device=x.device), torch.ones((x.shape[0], 2), dtype=x.dtype)
        x.new_ones(x.shape)
        torch.full((x.size(0), 2), 3.0), torch.zeros_like(x), torch.ones_like(x), torch.full_like(x, 2)
        torch.ones(1, 2).expand(x.size(0), -1), torch.arange(8.0)[ids.long()], torch.as_tensor(x)
        torch.matmul(x, w), torch.bmm(x, p.mT), torch.einsum("bij,jk->bik", x, w), F.linear(x, w, w[0])
        F.gelu(x, approximate="tanh"), F.softmax(x, dim=1), F.log_softmax(x, -1), F.leaky_relu(x, 0.3)
        F.embedding(ids, w.value), F.one_hot(ids.long(), 5), F.pad(x, (1, 2, 0, 1), value=2.0)
        F.pad(x, (1, 2), "reflect"), F.layer_norm(x, (6,), w[0], w[1]), F.cosine_similarity(x, p, dim=-1)
        rows(F.cross_entropy(x.mT, ids.long(), ignore_index=1, label_smoothing=0.1))
        F.cross_entropy(x, p, reduction="none"), F.dropout(x, 0.5, training=False), kept[0](x)
    """),
]
TORCH_OF_ANY_LENGTH = lines("""
    x + torch.arange(x.size(1), device=x.device).unsqueeze(1), x[:, :, :1] * torch.eye(x.size(1))
    x[:, :, :1] * torch.tril(torch.ones(x.size(1), x.size(1))), x.var(1)
""")
JAX = [
    *each("jnp.{}(x)", "abs negative sign square exp floor round sin tanh arctan isnan tril ones_like"),
    *each("jnp.{}(p)", "sqrt reciprocal log log1p arcsin asarray"),
    *each("jax.nn.{}(x * 4)", "relu relu6 elu selu silu gelu leaky_relu softmax log_softmax soft_sign"),
    *each("jax.nn.{}(x * 4)", "sigmoid log_sigmoid softplus hard_sigmoid hard_silu hard_tanh"),
    *each("jnp.{}(p, x)", "add divide power maximum less logaddexp"),
    *each("jnp.{0}(x, 1), x.{0}(axis=-1, keepdims=True)", "sum mean max var argmax"),
    *each("jnp.{}(x, 1)", "cumsum flip expand_dims"),
    *lines("""
        jnp.reshape(x, (x.shape[0], -1)), x.reshape(-1, 2, 12), x.transpose(0, 2, 1), x @ w.value.T
        jnp.concatenate([x, p], 1), jnp.stack([x, p], axis=1), jnp.split(x, [1, 3], 2), jnp.roll(x, 1, 2)
        jnp.tile(x, (1, 2, 1)), jnp.repeat(x, 2, 1), jnp.pad(x, ((0, 0), (1, 2), (0, 0)), constant_values=2)
        jnp.where(x > 0, x, 0), jnp.clip(x, max=0.5), ids.astype(jnp.float32), jnp.ones((x.shape[0], 2))
        jnp.dot(x, w.value), jnp.einsum("bij,bkj->bik", x, p), jnp.take_along_axis(x, ids[..., None], 2)
        jax.nn.one_hot(ids, 4), jax.nn.logsumexp(x, 1), jax.lax.stop_gradient(x), jax.lax.rsqrt(p)
        imported(x)
    """),
]
JAX_OF_ANY_LENGTH = ["x + jnp.arange(x.shape[1])[:, None]"]
