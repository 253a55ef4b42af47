#include "data/stage.h"
#include "octavo/ops.h"
#include "records/reading.h"

namespace octavo::testing {
namespace {

TEST(FileCache, ALaterRunReadsEveryTypeBack) {
  const ScratchFolder folder;
  Tensors columns{Tensor::from_strings({"a", "", "long\n", "d", "e"})};
  for (const DType dtype : {boolean, uint8, int32, uint32, bfloat16, float32})
    columns.push_back(cast(index_tensor({5, 2}, 4, 1), dtype));
  columns.emplace_back(std::vector<float>(), Shape{5, 0});
  const Dataset batches = Dataset::from_tensor_slices(columns).batch(3);
  EXPECT_EQ(transcript(batches.cache(folder / "cache")), transcript(batches));

  const Dataset later = Dataset::range(0).cache(folder / "cache");
  EXPECT_EQ(later.cardinality(), 2);
  EXPECT_EQ(transcript(later), transcript(batches));
  const detail::Stream stream = later.stage().open(0);
  stream->next();
  EXPECT_EQ(stream->next()->batch_size, 3);
}

TEST(FileCache, AppearsOnlyAfterAWholePass) {
  const ScratchFolder folder;
  const Dataset cached = Dataset::range(5).cache(folder / "cache");
  transcript(cached.take(4));
  EXPECT_THAT(folder.names(), IsEmpty());

  const auto failing = [](const Tensor& x) { return x.item() == 1 ? throw Error("lost") : x; };
  DatasetIterator broken = Dataset::range(2).map(failing).cache(folder / "cache").iterator();
  broken.next();
  EXPECT_THROW(broken.next(), Error);
  EXPECT_FALSE(broken.next());
  EXPECT_THAT(folder.names(), IsEmpty());

  EXPECT_EQ(transcript(Dataset::zip({cached, cached})).size(), 5);
  EXPECT_EQ(transcript(cached), transcript(Dataset::range(5)));
  EXPECT_THAT(folder.names(), ElementsAre("cache"));
}

TEST(FileCache, ABadRecordIsReportedInEveryPass) {
  const ScratchFolder folder;
  const auto damaged = [](const Tensor& x) { return x.item() == 1 ? throw BadRecord("torn") : x; };
  const Dataset cached = Dataset::range(3).map(damaged).cache(folder / "cache");
  EXPECT_THAT(transcript(cached), ElementsAre(HasSubstr("[0]"), is_bad("torn"), HasSubstr("[2]")));
  EXPECT_THAT(transcript(cached),
              ElementsAre(HasSubstr("[0]"), is_bad("torn (as cached in"), HasSubstr("[2]")));
}

TEST(FileCache, ADamagedOrForeignFileIsRefusedAndKept) {
  const ScratchFolder folder;
  transcript(Dataset::range(3).cache(folder / "whole"));
  const std::string whole = contents(folder / "whole");
  Strings files{"my notes", contents(fixture("records/examples.tfrecord"))};
  for (std::size_t at = 0; at < whole.size(); ++at) {
    files.push_back(whole.substr(0, at));
    files.emplace_back(whole)[at] ^= 4;
  }
  for (const std::string& bytes : files) {
    const auto path = folder.put("cache", bytes);
    EXPECT_TRUE(
        refuses([&] { transcript(Dataset::range(3).cache(path).ignore_errors()); }, "delete the file"));
    EXPECT_EQ(contents(path), bytes);
  }
}

}  // namespace
}  // namespace octavo::testing
