#include "sql/parser.h"

#include <viva/viva.h>

#include <catch2/catch_test_macros.hpp>
#include <random>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "sql/printer.h"

namespace viva {
namespace {

std::string Reprint(std::string_view expression) {
  return ToSql(ParseExpression(expression).value()).value();
}

TEST_CASE("Operators bind as in PostgreSQL") {
  CHECK(Reprint("a or not b = 1 and c is not null") ==
        "(a OR ((NOT (b = 1)) AND (NOT (c IS NULL))))");
  CHECK(Reprint("a - b - c * -d[1].e || f") == "(((a - b) - (c * (- d[1].e))) || f)");
  CHECK(Reprint("a between 1 and 2 + 3 and b") == "((a BETWEEN 1 AND (2 + 3)) AND b)");
  CHECK(Reprint("\"a\"\"b\".end = f('it''s', x := 1e0)") ==
        "(\"a\"\"b\".\"end\" = f('it''s', x => 1.0))");
}

TEST_CASE("Mutated SQL is answered or refused, and what parses prints to SQL that means the same") {
  // NOLINTBEGIN(bugprone-suspicious-missing-comma)
  const std::vector<std::string> seeds = {
      "WITH q AS ( SELECT unnest ( [ 1 , NULL , 3 ] ) AS a UNION ALL ( SELECT 2.5 LIMIT 1 ) ) "
      "SELECT lag ( a , 1 , 0 ) "
      "OVER ( PARTITION BY a > 1 ORDER BY a DESC ) , median ( a ) FILTER ( WHERE a > 1 ) OVER ( "
      "ORDER BY a RANGE "
      "BETWEEN 1 PRECEDING AND UNBOUNDED FOLLOWING ) FROM q ORDER BY 1",
      "SELECT CASE 1 WHEN 2 THEN { 'k' : [ 1 , 2 ] [ 2 : ] } END . k , list_sum ( list_filter ( [ "
      "1 , 2 ] :: DOUBLE [ ] , "
      "lambda x : x > 1 ) ) , TRY_CAST ( substring ( 'a7' , - 1 , 9 ) AS INT ) , coalesce ( NULL , "
      "'b' ) ILIKE 'B'",
      "SELECT DISTINCT a + 1 AS b , count ( * ) FROM ( SELECT 2 AS a , 'x' AS s ) AS t WHERE s "
      "LIKE '%' "
      "ESCAPE '!' OR NOT a IN ( 1 , NULL ) GROUP BY 1 HAVING max ( t . a ) BETWEEN 0 AND 9 ORDER "
      "BY b DESC "
      "NULLS FIRST LIMIT 3 OFFSET 0",
      "SELECT [ 1 , 2.5 ] [ - 1 ] , [ [ ] , NULL ] = 2 , least ( DATE '2020-01-01' , '2021-02-03' "
      ") IS NOT "
      "NULL , - 9223372036854775808 // - 1 , len ( 'a' || 0.1 ) , round ( 1e308 , 400 ) % 0 , sum "
      "( DISTINCT TRUE )",
      "SELECT a . * , b . y , e FROM ( VALUES ( 1 , [ 1 , 2 ] ) , ( NULL , [ ] ) ) a ( x , l ) , "
      "unnest ( l ) AS e "
      "LEFT JOIN ( SELECT 1 AS x , 2.5 AS y ) b USING ( x ) ASOF JOIN ( VALUES ( 0 ) ) c ON e >= c "
      ". col0 "
      "ANTI JOIN ( SELECT 7 AS z ) d ON z BETWEEN x AND e AND l = z WHERE x IN ( SELECT 1 ) OR NOT "
      "EXISTS "
      "( SELECT 1 FROM ( VALUES ( 3 ) ) v ( w ) WHERE w < a . x + ( SELECT max ( 2 ) ) )",
      "SELECT time_bucket ( INTERVAL 15 MINUTE , TIMESTAMP '2024-03-31 02:10:00+02' - INTERVAL '1 "
      "month' * 1e3 ) , "
      "EXTRACT ( week FROM DATE '2020-01-01' + 9223372036854775807 % 400 ) , INTERVAL ( 1 + 1 ) "
      "DAY / 3 , "
      "date_diff ( 'hour' , '2020-01-01' , strptime ( '5 2021' , '%d %Y' ) ) , strftime ( "
      "to_timestamp ( 0 ) , '%f' )"};
  // NOLINTEND(bugprone-suspicious-missing-comma)
  std::vector<std::string> words = absl::StrSplit(absl::StrJoin(seeds, " "), ' ');
  words.insert(words.end(), {"'", "\"", "/*", "--", "?", "$0", "\xff", std::string(1, '\0'), "=>",
                             ";", "time_window"});

  Database db = Database::Open({}, {.threads = 1}).value();
  std::mt19937 random(0);
  int answered = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::vector<std::string> mutant = absl::StrSplit(seeds[random() % seeds.size()], ' ');
    for (auto edits = 1 + random() % 2; edits > 0; --edits) {
      std::string& word = mutant[random() % mutant.size()];
      const std::string& other = words[random() % words.size()];
      word = std::array<std::string, 3>{"", other, absl::StrCat(word, " ", other)}[random() % 3];
    }
    const std::string sql = absl::StrJoin(mutant, " ");
    const absl::StatusOr<Result> result = db.Sql(sql);
    if (!result.ok()) {
      if (result.status().code() != kQueryError) FAIL(sql << ": " << result.status());
      continue;
    }
    const absl::StatusOr<Query> select = ParseSelect(sql);
    if (!select.ok()) continue;  // It has become a script.
    ++answered;
    const std::string printed = ToSql(*select).value();
    const absl::StatusOr<Result> again = db.Sql(printed);
    bool same =
        again.ok() && again->columns() == result->columns() && again->size() == result->size();
    for (std::size_t i = 0; same && result->size() > 0 && i < result->columns().size(); ++i) {
      same = again->Get(0, i).ToString() == result->Get(0, i).ToString();
    }
    if (!same) FAIL(sql << "\nprints as\n" << printed);
  }
  CHECK(answered > 200);
}

}  // namespace
}  // namespace viva
