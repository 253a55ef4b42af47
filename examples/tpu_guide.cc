// The steps of TensorFlow's guide "Use TPUs", in its order. On a TPU machine, run it as it is. Elsewhere:
//
//   tpu_guide --device xla-cpu --replicas 8 --rows 2000

#include <iostream>

#include "support/example.h"

namespace ov = octavo;

ov::Model create_model() {
  return ov::Sequential{ov::Input({28, 28, 1}),
                        ov::Conv2D(16, 3, {.strides = 2, .activation = "relu"}),
                        ov::Conv2D(16, 3, {.strides = 2, .activation = "relu"}),
                        ov::Flatten(),
                        ov::Dense(64, {.activation = "relu"}),
                        ov::Dense(10)};
}

void place_and_replicate(const ov::Strategy& strategy) {
  const ov::Tensor a(std::vector<float>{1, 2, 3, 4, 5, 6}, {2, 3}), b = ov::reshape(a, {3, 2});
  {
    const ov::DeviceScope placed(ov::find_device(strategy.devices()[0].name()));
    const ov::Tensor c = ov::matmul(a, b);
    std::cout << "c is on " << c.device().name() << ": " << c << '\n';
  }
  const auto product =
      ov::function([](const ov::Tensor& x, const ov::Tensor& y) { return ov::matmul(x, y); });
  for (const ov::Tensor& z : strategy.run(product, a, b).values)
    std::cout << z.device().name() << ": " << z << '\n';
}

void train_with_fit(const ov::Dataset& train, const ov::Dataset& test, std::int64_t steps,
                    std::int64_t epochs) {
  for (const int steps_per_execution : {1, 50}) {
    std::cout << "fit, " << steps_per_execution << " step(s) per execution" << std::endl;
    const ov::Model model = create_model();
    model.compile({.optimizer = "adam",
                   .loss = ov::SparseCategoricalCrossentropy({.from_logits = true}),
                   .metrics = {"sparse_categorical_accuracy"},
                   .steps_per_execution = steps_per_execution});
    model.fit(train, {.epochs = epochs, .validation_data = test, .steps_per_epoch = steps});
    model.save("tpu_guide.keras");
  }
}

void train_by_hand(const ov::Strategy& strategy, ov::DistributedIterator batches, std::int64_t steps,
                   std::int64_t epochs) {
  const ov::Model model = create_model();
  const ov::Adam optimizer;
  const ov::Mean training_loss;
  const ov::SparseCategoricalAccuracy training_accuracy;
  const auto step = ov::function([&](const ov::Tensor& images, const ov::Tensor& labels) {
    const ov::Tensor logits = model(images, {.training = true});
    const ov::Tensor losses = ov::sparse_categorical_crossentropy(labels, logits, {.from_logits = true});
    optimizer.apply(ov::gradients(ov::average_loss(losses), model.trainable_variables()),
                    model.trainable_variables());
    training_loss.update_state(losses);
    training_accuracy.update_state(labels, logits);
  });
  const auto report = [&](const char* what) {
    std::cout << what << ": step " << optimizer.iterations().value().item<int>() << ", loss "
              << training_loss.result().item() << ", accuracy " << training_accuracy.result().item()
              << std::endl;
    training_loss.reset_state();
    training_accuracy.reset_state();
  };

  for (std::int64_t epoch = 0; epoch < epochs; ++epoch) {
    for (std::int64_t i = 0; i < steps; ++i) strategy.run(step, batches.next());
    report("custom loop");
  }
  strategy.run_steps(step, batches, steps);
  report("multi-step loop");
}

void follow_the_guide(const example::Settings& settings) {
  const ov::Strategy strategy = settings.connect();
  for (const ov::Device& device : strategy.devices())
    std::cout << device.name() << "  " << device.model() << '\n';
  place_and_replicate(strategy);

  const ov::Data train = settings.images({28, 28, 1}), test = settings.images({28, 28, 1}, "t10k");
  const auto shuffled = [&](std::int64_t batch_size) {
    return ov::Dataset::from_tensor_slices({train.x[0], train.y[0]})
        .shuffle(10'000)
        .repeat()
        .batch(batch_size);
  };
  const std::int64_t batch_size = 24 * strategy.num_replicas_in_sync(), epochs = settings.epochs_or(5);
  const std::int64_t steps = (train.x[0].dim(0) + batch_size - 1) / batch_size;

  const auto scope = strategy.scope();
  train_with_fit(shuffled(batch_size),
                 ov::Dataset::from_tensor_slices({test.x[0], test.y[0]}).batch(batch_size), steps, epochs);
  const auto per_replica = [&](const ov::InputContext& context) {
    return shuffled(context.per_replica_batch_size(batch_size));
  };
  train_by_hand(strategy, strategy.distribute_datasets_from_function(per_replica), steps, epochs);
}

int main(int argc, char** argv) { return example::run(argc, argv, follow_the_guide); }
