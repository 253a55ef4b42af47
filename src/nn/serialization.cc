#include "nn/serialization.h"

#include <map>
#include <mutex>

#include "base/fail.h"
#include "base/text.h"
#include "nn/layer_call.h"
#include "nn/operations/operation.h"
#include "octavo/model.h"

namespace octavo {
namespace {

std::string lookup_key(std::string_view name) {
  // Keras writes a registered class as "package>Name".
  std::string key = lowercase(name.substr(name.find('>') + 1));
  std::erase(key, '_');
  return key;
}

class Registry {
 public:
  struct Entry {
    std::string class_name;
    std::shared_ptr<Configurable> (*make)();
    bool built_in;
  };

  Registry() {
    const auto add_all = [&](std::string_view family, const Factories& list) {
      for (const auto make : list) add(family, make, true);
    };
    add_all(InitializerDefinition::family, initializer_classes());
    add_all(RegularizerDefinition::family, regularizer_classes());
    add_all(ConstraintDefinition::family, constraint_classes());
    add_all(LossDefinition::family, loss_classes());
    add_all(MetricDefinition::family, metric_classes());
    add_all(ScheduleDefinition::family, schedule_classes());
    add_all(OptimizerDefinition::family, optimizer_classes());
  }

  void add(std::string_view family, std::shared_ptr<Configurable> (*make)(), bool built_in) {
    const std::string name = make()->class_name();
    const std::lock_guard lock(mutex_);
    families_[family].insert_or_assign(lookup_key(name), Entry{name, make, built_in});
  }

  std::map<std::string, Entry> family(std::string_view name) {
    const std::lock_guard lock(mutex_);
    return families_[name];
  }

 private:
  std::mutex mutex_;
  std::map<std::string_view, std::map<std::string, Entry>> families_;
};

/// Layers are added on first use, because making one looks up its initializers here.
Registry& registry_of(std::string_view family) {
  static Registry registry;
  if (family == LayerDefinition::family) {
    static std::once_flag once;
    std::call_once(once, [&] {
      for (const auto make : layer_classes()) registry.add(family, make, true);
    });
  }
  return registry;
}

/// The name of a Keras function, if the object is one or wraps one.
const Config& function_name(const Config& object) {
  if (object["class_name"] == "function") return object["config"];
  return object.is_string() || object["config"]["fn"].is_null() ? object
                                                                : function_name(object["config"]["fn"]);
}

}  // namespace

void detail::register_class(std::string_view family, std::shared_ptr<Configurable> (*make)()) {
  registry_of(family).add(family, make, false);
}

std::shared_ptr<Configurable> make_by_name(std::string_view family, const std::string& name) {
  const auto entries = registry_of(family).family(family);
  const auto found = entries.find(lookup_key(name));
  if (found != entries.end()) return found->second.make();
  std::vector<std::string> known;
  for (const auto& [key, entry] : entries) known.push_back(entry.class_name);
  constexpr std::size_t most_listed = 20;
  refuse("'{}' is not among the supported {}{}; a C++ program can supply it with register_class", name,
         family.substr(family.rfind('.') + 1), known.size() > most_listed ? "" : " (" + join(known) + ")");
}

Config serialize(std::string_view family, Configurable& definition) {
  const std::string name = definition.class_name();
  const auto entries = registry_of(family).family(family);
  const auto found = entries.find(lookup_key(name));
  const bool built_in = found != entries.end() && found->second.built_in;
  return Config::Object{{"module", built_in ? Config(std::string(family)) : Config()},
                        {"class_name", name},
                        {"config", definition.get_config()},
                        {"registered_name", built_in ? Config() : Config(name)}};
}

Layer deserialize_layer(const Config& object) {
  if (object["class_name"] == "Sequential" || object["class_name"] == "Functional")
    return read_architecture(object);
  return is_serialized_operation(object) ? deserialize_operation(object)
                                         : Layer(deserialize<LayerDefinition>(object));
}

Config serialize_layer(const Layer& layer) {
  if (const std::optional<Model> model = Model::from_layer(layer)) return write_architecture(*model);
  const auto* operation = dynamic_cast<const OperationDefinition*>(&layer.definition());
  if (operation == nullptr) return serialize(layer);
  return Config::Object{{"module", operation->module()},
                        {"class_name", layer.class_name()},
                        {"config", layer.get_config()},
                        {"registered_name", layer.class_name()}};
}

Loss deserialize_loss(const Config& object) {
  const Config& name = function_name(object);
  if (!name.is_string()) return Loss(deserialize<LossDefinition>(object));
  Loss loss(name.as_string());
  if (const Config& reduction = object["config"]["reduction"]; reduction.is_string()) {
    loss.definition().reduction = reduction.as_string();
  }
  return loss;
}

Metric deserialize_metric(const Config& object) {
  const Config& name = function_name(object);
  if (!name.is_string()) return Metric(deserialize<MetricDefinition>(object));
  Metric metric(name.as_string());
  if (const Config& given = object["config"]["name"]; given.is_string())
    metric.definition().name = given.as_string();
  return metric;
}

Optimizer deserialize_optimizer(const Config& object) {
  return Optimizer(deserialize<OptimizerDefinition>(object));
}

}  // namespace octavo
