#include "octavo/csv.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <zlib.h>

#include <random>

#include "base/text.h"
#include "data/csv/cells.h"
#include "data/csv/names.h"
#include "data/csv/rows.h"
#include "octavo/error.h"
#include "support/files.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

using Strings = std::vector<std::string>;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// Each row's values joined by '/', or else the message of its BadRecord.
Strings rows_of(const Dataset& dataset) {
  Strings rows;
  for (DatasetIterator elements = dataset.iterator();;) {
    try {
      const std::optional<Tensors> element = elements.next();
      if (!element) return rows;
      Strings cells;
      for (const Tensor& tensor : *element) {
        if (tensor.dtype() == DType::string) {
          cells.insert(cells.end(), tensor.strings().begin(), tensor.strings().end());
        } else {
          for (const float value : tensor.to_vector()) cells.push_back(fmt::format("{}", value));
        }
      }
      rows.push_back(join(cells, "/"));
    } catch (const BadRecord& error) {
      rows.emplace_back(error.what());
    }
  }
}

class Csv : public ::testing::Test {
 protected:
  std::string put(const std::string& bytes) const { return folder.put("t.csv", bytes).string(); }
  Strings read(const std::string& bytes, const std::vector<CsvColumns>& columns = {{{"a", "b"}}},
               const CsvOptions& options = {}) const {
    return rows_of(csv_dataset(put(bytes), columns, options));
  }

  const ScratchFolder folder;
  const std::vector<CsvColumns> texts{{{"a", "b"}, DType::string}};
};

TEST_F(Csv, SavedFormsGiveTheCleanFilesValues) {
  for (const char* form : {
           "a,b,c\n1.5,3,x\n-2,0,y z\n",
           "a;b;c\n1,5;3;x\n-2;0;y z",
           "a\tb\tc\n1.5\t3\tx\n-2\t0\ty z\n",
           "a|b|c\n1,5|3|x\n-2|0|y z\n",
           "a,b,c\n\"1,5\",3,x\n-2,0,y z\n",
           "sep=:\na:b:c\n1.5:3:x\n-2:0:y z\n",
           "\ufeffa,b,c\r\n1.5,3,x\r\n-2,0,y z\r\n",
           "a,b,c\r1.5,3,x\r-2,0,y z\r",
           "\n,,\na,b,c\n\n1.5,3,x\n , ,\n-2,0,y z\n,,\n\n",
           "Sales\nmade on 3 May, by hand\n\na,b,c\n1.5,3,x\n-2,0,y z\n",
           "Sales, 2024;;\na;b;c\n1,5;3;x\n-2;0;y z\n",
           "Sales, north, final\n\na,b,c\n1.5,3,x\n-2,0,y z\n",
           "# one, two, three\n# 5\" disks\na,b,c\n1.5,3,x\n-2,0,y z\n",
           "# a,b,c\n1.5,3,x\n-2,0,y z\n",
           " A , B ,\" C \"\n 1.5 , 3 , x \n-2, 0, \"y z\"\n",
           "a,b,c,,\n1.5,3,x,,\n-2,0,y z\n",
           "a,b,c\n1.5,3,x,\n-2,0,y z,\n",
           ",a,b,c\n0,1.5,3,x\n1,-2,0,y z\n",
           "c,b,a\nx,3.0,+15e-1\ny z,FALSE,\u22122\n",
       }) {
    EXPECT_THAT(read(form, {{"a"}, {"b", int32}, {"c", DType::string}}), ElementsAre("1.5/3/x", "-2/0/y z"))
        << form;
  }
}

TEST_F(Csv, AFirstRowOfNumbersIsNoHeader) {
  const std::vector<CsvColumns> numbered{{{"1", "2"}}};
  for (const char* form : {"1.5,2\n3,4.5\n", "1,5;2\n3;4,5\n", "# made by hand\n1.5,2,\n3,4.5,\n"})
    EXPECT_THAT(read(form, numbered), ElementsAre("1.5/2", "3/4.5")) << form;
  EXPECT_THAT(read(",0,1,2\n0,7,8,9\n", numbered), ElementsAre("8/9"));
  EXPECT_THAT(read("id,1,2\n0,8,9\n", numbered), ElementsAre("8/9"));
  const std::string mixed = "5.1,3.5,setosa\n4.9,3,setosa\n";
  EXPECT_TRUE(refuses([&] { read(mixed, numbered); }, "--header-line 0"));
  EXPECT_THAT(read(mixed, numbered, {.header_line = 0}), ElementsAre("5.1/3.5", "4.9/3"));
  EXPECT_THAT(read("x,y\na,b\n1,2\n", {{"b"}}, {.header_line = 2}), ElementsAre("2"));
}

TEST_F(Csv, QuotesEncloseCellsOrAreText) {
  EXPECT_THAT(read("a,b\r\n\"x\r\n\r\ny\",\" \"\"z\"\", \"\r\n5\" disk,p\u0085q\r\n", texts),
              ElementsAre("x\n\ny/ \"z\", ", "5\" disk/p\u0085q"));
  EXPECT_THAT(read("a\tb\n\"Hi.\"\tx\n\"No\" is no.\t\"open\ny\tz\n", texts),
              ElementsAre("\"Hi.\"/x", "\"No\" is no./\"open", "y/z"));
  EXPECT_THAT(read("a\tb\n\"x\ty\"\t\"\"\"z\"\"\"\n", texts), ElementsAre("x\ty/\"z\""));
  std::string late = "a\tb\n";
  for (int i = 0; i < 2000; ++i) late += "x\ty\n";
  EXPECT_EQ(read(late + "\"No\" is no.\tz\n", texts).back(), "\"No\" is no./z");
}

TEST_F(Csv, DoubtfulValuesAreNamedAndNotGuessed) {
  for (const auto& [value, cause] :
       std::vector<std::pair<std::string, std::string>>{{"1,234", "--decimal ,"},
                                                        {"1.234", "--decimal ."},
                                                        {"1.234.56", "not thousands"},
                                                        {"1234 567", "not thousands"},
                                                        {"NA", "--missing"},
                                                        {"nan", "finite"},
                                                        {"-inf", "finite"},
                                                        {"5%", "not a number"},
                                                        {"1e60", "range"},
                                                        {"", "empty"}}) {
    EXPECT_THAT(
        read("a;b\n1;2\n3;" + value + "\n5;6\n"),
        ElementsAre("1/2",
                    AllOf(HasSubstr("t.csv: line 3, column \"b\""), HasSubstr(value), HasSubstr(cause)),
                    "5/6"));
  }
  EXPECT_THAT(read("a;b\n1,234;2\n", {{"a"}}, {.decimal = ','}), ElementsAre("1.234"));
  EXPECT_THAT(read("a;b\n1,234;0,5\n"), ElementsAre("1.234/0.5"));
  EXPECT_THAT(read("a\n1,5\n2,5\n", {{"a"}}, {.decimal = ','}), ElementsAre("1.5", "2.5"));
  EXPECT_THAT(read("a,b\n1.234,\"1,234\"\n"), ElementsAre(HasSubstr("column \"b\"")));
  EXPECT_THAT(read("a,b\n,2\n", {{{"a", "b"}, float32, -1}}), ElementsAre("-1/2"));
  EXPECT_THAT(read("a\n2.5\n256\n255\n", {{"a", uint8}}),
              ElementsAre(HasSubstr("whole"), HasSubstr("range"), "255"));
  EXPECT_TRUE(refuses([&] { read("a,b;c\nd,e;f\n"); }, "--delimiter"));
}

TEST_F(Csv, ThousandsSeparatorsAreReadWhereTheyAreUnambiguous) {
  for (const char* value :
       {"1,234,567.5", "1.234.567,5", "1 234 567,5", "1\u202f234\u202f567,5", "1'234'567.5", "12,34,567.5"})
    EXPECT_THAT(read(fmt::format("a;b\n{0};-{0}\n", value)), ElementsAre("1234567.5/-1234567.5")) << value;
  // Another number in the column shows which mark is the decimal one.
  EXPECT_THAT(read("a,b\n\"1,234\",1\n0.5,2\n"), ElementsAre("1234/1", "0.5/2"));
  EXPECT_THAT(read("a,b\n\"1,001\",1\n\"2,000,000\",2\n", {{{"a", "b"}, int32}}),
              ElementsAre("1001/1", "2000000/2"));
  EXPECT_THAT(read("a;b\n1.234;1\n0,5;2\n"), ElementsAre("1234/1", "0.5/2"));
  // Another column does not, and commas between the cells speak for decimal points.
  for (const char* form : {"a,sizes\n1.234,\"1,2\"\n", "a;version\n1,500;1.2\n", "a,b\n1.234,1\n\"0,5\",2\n"})
    EXPECT_THAT(read(form, {{"a"}})[0], HasSubstr("--decimal")) << form;
  EXPECT_THAT(read("a;b\n1.234;2\n", {{"a"}}, {.decimal = ','}), ElementsAre("1234"));
  // Text shows nothing, and neither does a file with both marks.
  EXPECT_THAT(read("a,ip\n1.234,192.168.100.200\n2.345,10.0.0.1\n", {{"a"}}), ElementsAre("1.234", "2.345"));
  EXPECT_THAT(read("a;b;c;d\n1,234;0.5;1.5;2,5\n", {{"a"}}), ElementsAre(HasSubstr("--decimal")));
}

TEST_F(Csv, NumbersAreRoundedAsByStrtod) {
  std::mt19937 random(4);
  for (int round = 0; round < 100'000; ++round) {
    std::string text;
    for (auto count = 1 + random() % 19; count > 0; --count) text += static_cast<char>('0' + random() % 10);
    if (round % 4 > 0) text.insert(random() % (text.size() + 1), ".");
    if (round % 3 == 0) text.insert(0, "-");
    ASSERT_EQ(csv::read_cell(text).value, std::strtod(text.c_str(), nullptr)) << text;
  }
}

TEST_F(Csv, MissingValuesStandForEmptyAndMarkedCells) {
  const std::vector<CsvColumns> filled{{.names = {"a", "b"}, .missing_values = {7, 8}}};
  EXPECT_THAT(
      read("a,b\n1,\nNA,2\nnull,#N/A\ninf,3\n-,5\nx,4\n", filled),
      ElementsAre("1/8", "7/2", "7/8", HasSubstr("finite"), HasSubstr("finite"), HasSubstr("not a number")));
  EXPECT_TRUE(refuses(
      [&] {
        read("a,b\n1,2\n", {{.names = {"a", "b"}, .missing_values = {7}}});
      },
      "1 missing_values for 2"));
}

TEST_F(Csv, ANamedEncodingIsDecoded) {
  EXPECT_THAT(read("a;b\r\nf\xfcr;\x80\r\n", texts, {.encoding = "cp1252"}), ElementsAre("für/€"));
  // The pieces in which the file is read end inside characters.
  std::u16string wide = u"\ufeffa,b\n";
  for (int i = 0; i < 100'000; ++i) wide += u"\U0001f600,é\n";
  const std::string bytes(reinterpret_cast<const char*>(wide.data()), 2 * wide.size());
  EXPECT_TRUE(read(bytes, texts, {.encoding = "UTF-16"}) == Strings(100'000, "\U0001f600/é"));
  EXPECT_THAT(read("a,b\nx,y\n\x81,z\nu,v\n", texts, {.encoding = "cp1252"}),
              ElementsAre("x/y", HasSubstr("line 3: this is not cp1252"), "u/v"));
  EXPECT_THAT(read({"a\0,\0b\0\n\0\0\xdc,\0y\0\n\0u\0,\0v\0", 22}, texts, {.encoding = "UTF-16LE"}),
              ElementsAre(HasSubstr("line 2: this is not UTF-16LE"), "u/v"));
  EXPECT_TRUE(
      refuses([&] { read("a,b\n", texts, {.encoding = "klingon"}); }, "no encoding is named 'klingon'"));
  EXPECT_THAT(read("a,b\nf\xfcr,x\n", texts), ElementsAre(HasSubstr("--encoding")));
}

/// A quote sends a line to libcsv, which is then the oracle for the quicker way that other lines take.
TEST_F(Csv, LinesAreSplitAlikeWithAndWithoutQuotes) {
  std::mt19937 random(3);
  const auto cells_of = [](const std::string& line, char delimiter) {
    InputStream input = InputStream::in_memory();
    input.refill(line);
    csv::Row row;
    csv::RowReader(input, {delimiter}).next(row);
    Strings cells;
    for (std::size_t i = 0; i < row.size(); ++i) cells.emplace_back(row[i]);
    return cells;
  };
  for (int round = 0; round < 3000; ++round) {
    const char delimiter = ",\t;"[round % 3];
    std::string rest(1, delimiter);
    for (auto count = random() % 9; count > 0; --count) rest += "ab ,;\t"[random() % 6];
    EXPECT_EQ(cells_of("x" + rest, delimiter), cells_of("\"x\"" + rest, delimiter)) << rest;
  }
}

TEST_F(Csv, ABadRowNamesItsLineAndTheNextIsRead) {
  EXPECT_THAT(
      read("a,b\n\"x\ny\",1\n\n1,2,3\n4\ncaf\xe9,5\n\"open,6\n7,8\n\"z\",9\n\"p\nq\",\"open\n1,2\n", texts),
      ElementsAre("x\ny/1", HasSubstr("line 5 has 3 cells"), HasSubstr("line 6 has 1 cell"),
                  HasSubstr("line 7: this is not UTF-8"), HasSubstr("line 8: a quote opens"), "7/8", "z/9",
                  HasSubstr("line 12: a quote opens"), "1/2"));
  EXPECT_THAT(read("a,b\n1,2,3\n4,5,6\n"), ElementsAre(HasSubstr("line 2 has 3"), HasSubstr("line 3 has 3")));
  EXPECT_THAT(read("a,b\n1," + std::string(csv::max_row_bytes + (1 << 20), '7') + "\n3,4\n"),
              ElementsAre(HasSubstr("line 2: the row is longer than the limit"), "3/4"));
}

TEST_F(Csv, ALastRowOfTotalsIsPointedOut) {
  ::testing::internal::CaptureStderr();
  EXPECT_THAT(read("a,b\ntotal,1\nx,2\nTotal,3\n,\n", texts), ElementsAre("total/1", "x/2", "Total/3"));
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("line 4 is read as data"));
}

TEST_F(Csv, ElementsKnowTheirLine) {
  const Dataset refusing =
      csv_dataset(put("a\n\n1\n"), {{"a"}}).map([](Tensor) -> Tensor { throw BadRecord("no"); });
  EXPECT_THAT(rows_of(refusing), ElementsAre(HasSubstr("t.csv: line 3: no")));
}

TEST_F(Csv, BadHeadersAreRefusedWithTheNames) {
  EXPECT_TRUE(refuses([&] { read("a,c\n1,2\n"); }, R"(no column is named "b"; line 1 names "a", "c")"));
  EXPECT_TRUE(refuses([&] { read("a,b,A\n1,2,3\n"); }, "columns 1 and 3"));
  EXPECT_TRUE(refuses([&] { read("\n\n"); }, "no rows"));
  EXPECT_TRUE(refuses(
      [&] {
        read(
            {"\xff\xfe"
             "a\0,\0b\0",
             8});
      },
      "save the file as UTF-8"));
  EXPECT_EQ(column_key(" Größe"), column_key("GRÖSSE\u00a0"));
  EXPECT_NE(column_key("a b"), column_key("ab"));
}

TEST_F(Csv, EachFileOfAPatternHasItsOwnLayout) {
  folder.put("1.csv", "a,b\n1,2\n");
  gzFile packed = gzopen((folder / "2.csv.gz").c_str(), "w");
  gzputs(packed, "B;x;A\n4;y;3,5\n");
  gzclose(packed);
  EXPECT_THAT(rows_of(csv_dataset((folder / "*.csv*").string(), {{{"a", "b"}}})),
              ElementsAre("1/2", "3.5/4"));
}

TEST_F(Csv, FieldsFollowMostOfTheirCells) {
  EXPECT_THAT(csv_fields(put(",n,x,word,flag,\n0,1,1.5,a,true,\n1,oops,NA,2,false,\n2,3,2,c,true,\n")),
              ElementsAre(RecordField{"n", int32}, RecordField{"x", float32},
                          RecordField{"word", DType::string}, RecordField{"flag", int32}));
}

/// They are long enough for cells and line endings to straddle the pieces in which a file is read.
TEST_F(Csv, RandomTablesAreReadBack) {
  std::mt19937 random(1);
  const Strings pieces{"x", "é", ",", ";", "\t", "|", "\"", "\n", " ", "#", "1", std::string(300, 'y')};
  for (int round = 0; round < 12; ++round) {
    const std::string ending = Strings{"\n", "\r\n", "\r"}[round % 3];
    const char delimiter = ",;\t|"[round % 4];
    std::string file = fmt::format("a{}b{}", delimiter, ending);
    Strings expected;
    for (int row = 0; row < 4000; ++row) {
      std::string text, written;
      for (auto count = random() % 8; count > 0; --count) {
        const std::string& piece = pieces[random() % pieces.size()];
        text += piece;
        written += piece == "\"" ? "\"\"" : piece == "\n" ? ending : piece;
      }
      file += fmt::format("\"{}\"{}{}{}", written, delimiter, row, ending);
      expected.push_back(fmt::format("{}/{}", text, row));
    }
    EXPECT_TRUE(read(file, texts) == expected) << "round " << round;
  }
}

TEST_F(Csv, DamageToOneRowLeavesTheOthers) {
  std::mt19937 random(2);
  const std::string noise("\",;\t\n\r.-e# \xff\0", 13);
  for (int round = 0; round < 500; ++round) {
    std::string damaged = "70.5,\"80\"";
    for (int i = 0; i < 3; ++i) damaged.insert(random() % damaged.size(), 1, noise[random() % noise.size()]);
    const Strings rows = read("a,b\n1,2\n3,4\n" + damaged + "\n5,6\n7,8\n");
    ASSERT_GE(rows.size(), 5) << damaged;
    EXPECT_THAT((Strings{rows[0], rows[1], rows.end()[-2], rows.back()}),
                ElementsAre("1/2", "3/4", "5/6", "7/8"))
        << damaged;
  }
}

}  // namespace
}  // namespace octavo::testing
