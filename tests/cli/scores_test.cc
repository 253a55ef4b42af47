// The flags that choose losses, metrics, optimizers and class weights.

#include "cli/command.h"
#include "keras/json.h"
#include "octavo/arrays.h"
#include "octavo/model.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

class ScoreFlags : public CommandTest {
 protected:
  ScoreFlags() {
    folder.put("m.keras", contents(fixture("class_weights.keras")));
    folder.put("d.npz", contents(fixture("class_weights.npz")));
  }

  Config history() const { return parse_json(contents(folder / "h.json")); }

  const std::string train =
      "train m.keras --device cpu --out out.keras --history h.json --batch-size 16 --no-shuffle ";
};

TEST_F(ScoreFlags, ClassWeightsTrainAsInKeras) {
  succeed(train + "--data d.npz --class-weight 0=3,2=0.5");
  EXPECT_TRUE(close(load_model(folder / "out.keras").get_weights()[0],
                    load_array(folder / "d.npz", "weights/0"), 1e-4));
  for (const char* weights : {"0", "0=x", "0=1,0=2", "balanced,0=1"})
    expect_refusal(train + "--data d.npz --class-weight " + weights, "--class-weight");
}

TEST_F(ScoreFlags, AStreamedTableIsBalancedAsALoadedOne) {
  folder.put("t.csv", "a,b,c,d,kind\n1,0,2,1,x\n0,1,1,2,x\n2,2,0,1,y\n1,1,1,0,z\n0,0,1,1,x\n");
  const auto loss_with = [&](const std::string& flags) {
    succeed(train + "--data t.csv --label kind " + flags);
    return history()["loss"].as_list().at(0).as_double();
  };
  const double expected = loss_with("--class-weight 0=0.5555556,1=1.6666667,2=1.6666667");
  EXPECT_NEAR(loss_with("--class-weight balanced"), expected, 1e-5);
  EXPECT_NEAR(loss_with("--class-weight balanced --stream"), expected, 1e-5);
}

TEST_F(ScoreFlags, NamesReachEveryFamilyAndVectorsAreLists) {
  succeed(train + "--data d.npz --epochs 2 --optimizer adamw --loss kld --metrics f1_score,auc,huber");
  EXPECT_EQ(history()["f1_score"].as_list().at(1).as_list().size(), 3U);
  const Config scores = parse_json(succeed("evaluate out.keras --data d.npz --device cpu --json"));
  EXPECT_EQ(scores.as_object().size(), 4U);
  EXPECT_EQ(scores["f1_score"].as_list().size(), 3U);
}

TEST_F(ScoreFlags, OutputsAreChosenByNameAndWeighedByTheirOwnArrays) {
  const std::filesystem::path answers = fixture("models/every_metric.npz");
  const Tensor x = load_array(answers, "x"), y = load_array(answers, "amount");
  save_arrays(folder / "a.npz",
              {{"x", x}, {"amount", y}, {"amount_sample_weight", Tensor(std::vector(27, 2.F), {27})}});
  folder.put("m.keras", contents(fixture("models/every_metric.keras")));
  const Config scores = parse_json(
      succeed("evaluate m.keras --data a.npz --device cpu --json --loss amount=mse --metrics amount=mse"));
  EXPECT_NEAR(scores["loss"].as_double(), 2 * scores["amount_mse"].as_double(), 1e-5);
}

}  // namespace
}  // namespace octavo::testing
