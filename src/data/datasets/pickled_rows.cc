// A pickle is a program for a stack machine. This machine has only inert values: a name that it knows is a
// tag, and "calling" a tag makes another tag. Containers refer to each other by number, so nothing recurses.

#include "data/datasets/pickled_rows.h"

#include <cstring>
#include <unordered_map>

#include "base/fail.h"

namespace octavo::datasets {
namespace {

constexpr std::size_t most_pickle_bytes = 256 << 20;

enum class Opcode : std::uint8_t {
  mark = '(',
  empty_tuple = ')',
  stop = '.',
  short_bytes = 'C',
  int4 = 'J',
  int1 = 'K',
  int2 = 'M',
  null = 'N',
  reduce = 'R',
  short_string = 'U',
  unicode = 'X',
  empty_list = ']',
  append = 'a',
  build = 'b',
  global = 'c',
  appends = 'e',
  get1 = 'h',
  get4 = 'j',
  put1 = 'q',
  put4 = 'r',
  tuple = 't',
  protocol = 0x80,
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  yes = 0x88,
  no = 0x89,
  short_long = 0x8a,
  short_unicode = 0x8c,
  stack_global = 0x93,
  memoize = 0x94,
  frame = 0x95,
};

enum class Kind : std::uint8_t {
  constant,
  integer,
  text,
  tuple,
  list,
  array_maker,
  dtype_maker,
  array,
  dtype
};

struct Value {
  Kind kind = Kind::constant;
  std::int32_t number = 0;  ///< the integer, or which text or container
};
using Values = std::vector<Value>;

class Decoder {
 public:
  explicit Decoder(std::string_view pickle) : pickle_(pickle) {}

  std::vector<std::vector<std::int32_t>> decode() {
    for (Opcode opcode; (opcode = Opcode{read<std::uint8_t>()}) != Opcode::stop;) step(opcode);
    require(stack_.size() == 1 && marks_.empty() && at_ == pickle_.size());
    std::vector<std::vector<std::int32_t>> rows;
    std::size_t total = 0;
    for (const Value row : items(stack_[0], Kind::array)) {
      const Values& numbers = items(row, Kind::list);
      // A row can be mentioned again for two bytes, so a small file could ask for any amount of memory.
      if ((total += numbers.size()) > pickle_.size()) refuse("the pickle repeats its rows too often");
      rows.emplace_back().reserve(numbers.size());
      for (const Value value : numbers) rows.back().push_back(number(value, Kind::integer));
    }
    return rows;
  }

 private:
  void step(Opcode opcode) {
    switch (opcode) {
      case Opcode::protocol:
        take(1);
        return;
      case Opcode::frame:
        take(8);
        return;
      case Opcode::null:
      case Opcode::yes:
      case Opcode::no:
        return push({});
      case Opcode::int1:
        return push({Kind::integer, read<std::uint8_t>()});
      case Opcode::int2:
        return push({Kind::integer, read<std::uint16_t>()});
      case Opcode::int4:
        return push({Kind::integer, read<std::int32_t>()});
      case Opcode::short_long:
        return push_long(take(read<std::uint8_t>()));
      case Opcode::short_bytes:
      case Opcode::short_string:
      case Opcode::short_unicode:
        return push_text(take(read<std::uint8_t>()));
      case Opcode::unicode:
        return push_text(take(read<std::uint32_t>()));
      case Opcode::mark:
        return marks_.push_back(stack_.size());
      case Opcode::empty_list:
        return push_container(Kind::list, {});
      case Opcode::empty_tuple:
        return push_container(Kind::tuple, {});
      case Opcode::tuple1:
        return push_container(Kind::tuple, pop(1));
      case Opcode::tuple2:
        return push_container(Kind::tuple, pop(2));
      case Opcode::tuple3:
        return push_container(Kind::tuple, pop(3));
      case Opcode::tuple:
        return push_container(Kind::tuple, pop_to_mark());
      case Opcode::append:
        return append(pop(1));
      case Opcode::appends:
        return append(pop_to_mark());
      case Opcode::put1:
        return remember(read<std::uint8_t>());
      case Opcode::put4:
        return remember(read<std::uint32_t>());
      case Opcode::memoize:
        return remember(memo_.size());
      case Opcode::get1:
        return recall(read<std::uint8_t>());
      case Opcode::get4:
        return recall(read<std::uint32_t>());
      case Opcode::global: {
        const std::string_view module = line();
        return push_name(module, line());
      }
      case Opcode::stack_global: {
        const Values parts = pop(2);
        return push_name(text(parts[0]), text(parts[1]));
      }
      case Opcode::reduce:
        return reduce(pop(2));
      case Opcode::build:
        return build(pop(1)[0]);
      default:
        refuse("the pickle has opcode {:#04x} at byte {}, which lists of integers do not need",
               static_cast<int>(opcode), at_ - 1);
    }
  }

  void require(bool condition) const {
    if (!condition) refuse("the pickle is not an array of lists of integers (see byte {})", at_);
  }

  std::string_view take(std::size_t count) {
    if (count > pickle_.size() - at_) refuse("the pickle is truncated");
    at_ += count;
    return pickle_.substr(at_ - count, count);
  }
  template <class T>
  T read() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }
  std::string_view line() {
    const std::string_view letters = take(pickle_.substr(at_).find('\n'));
    take(1);
    return letters;
  }

  std::int32_t number(Value value, Kind kind) const {
    require(value.kind == kind);
    return value.number;
  }
  std::string_view text(Value value) const { return texts_[number(value, Kind::text)]; }
  Values& items(Value value, Kind kind) { return containers_[number(value, kind)]; }

  Value top() const {
    require(!stack_.empty());
    return stack_.back();
  }
  Values pop(std::size_t count) {
    require(count <= stack_.size() - (marks_.empty() ? 0 : marks_.back()));
    Values values(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return values;
  }
  Values pop_to_mark() {
    require(!marks_.empty());
    Values values = pop(stack_.size() - marks_.back());
    marks_.pop_back();
    return values;
  }

  void push(Value value) { stack_.push_back(value); }
  void push_text(std::string_view letters) {
    push({Kind::text, static_cast<std::int32_t>(texts_.size())});
    texts_.push_back(letters);
  }
  void push_container(Kind kind, Values values) {
    push({kind, static_cast<std::int32_t>(containers_.size())});
    containers_.push_back(std::move(values));
  }
  /// Python 2's `long`: two's complement, in as few bytes as it takes.
  void push_long(std::string_view bytes) {
    if (bytes.size() > sizeof(std::int32_t)) refuse("the pickle has an integer that does not fit int32");
    std::int32_t value = !bytes.empty() && static_cast<signed char>(bytes.back()) < 0 ? -1 : 0;
    std::memcpy(&value, bytes.data(), bytes.size());
    push({Kind::integer, value});
  }
  void push_name(std::string_view module, std::string_view name) {
    const bool is_multiarray = module == "numpy.core.multiarray" || module == "numpy._core.multiarray";
    if (is_multiarray && name == "_reconstruct") return push({Kind::array_maker});
    if (module == "numpy" && name == "dtype") return push({Kind::dtype_maker});
    // These only make the arguments of `_reconstruct`, which say nothing about the content.
    if ((module == "numpy" && name == "ndarray") || (module == "_codecs" && name == "encode"))
      return push({});
    refuse("the pickle names {:.40}.{:.40}, which lists of integers do not need", module, name);
  }

  void append(const Values& values) {
    Values& list = items(top(), Kind::list);
    list.insert(list.end(), values.begin(), values.end());
  }
  void remember(std::uint32_t key) { memo_[key] = top(); }
  void recall(std::uint32_t key) {
    require(memo_.contains(key));
    push(memo_[key]);
  }

  void reduce(const Values& call) {
    const Values& arguments = items(call[1], Kind::tuple);
    if (call[0].kind == Kind::array_maker) return push_container(Kind::array, {});
    if (call[0].kind == Kind::constant) return push({});
    require(call[0].kind == Kind::dtype_maker && !arguments.empty() && text(arguments[0]).starts_with('O'));
    push({Kind::dtype});
  }
  /// An array's state is (version, shape, dtype, column-major, elements).
  void build(Value state) {
    const Values& fields = items(state, Kind::tuple);
    if (top().kind == Kind::dtype) return;
    require(fields.size() == 5 && fields[2].kind == Kind::dtype);
    const Values& shape = items(fields[1], Kind::tuple);
    Values& elements = items(fields[4], Kind::list);
    require(shape.size() == 1 && number(shape[0], Kind::integer) == std::ssize(elements));
    items(top(), Kind::array) = std::exchange(elements, {});
  }

  std::string_view pickle_;
  std::size_t at_ = 0;
  Values stack_;
  std::vector<std::size_t> marks_;
  std::vector<std::string_view> texts_;
  std::vector<Values> containers_;
  std::unordered_map<std::uint32_t, Value> memo_;
};

}  // namespace

std::vector<std::vector<std::int32_t>> decode_pickled_rows(std::string_view pickle) {
  if (pickle.size() > most_pickle_bytes)
    refuse("the pickle has {} bytes, and the limit is {}", pickle.size(), most_pickle_bytes);
  return Decoder(pickle).decode();
}

}  // namespace octavo::datasets
