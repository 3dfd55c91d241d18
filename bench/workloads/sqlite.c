// SQLite: loads a shop's database in memory, then queries and changes it.

#include "samples.h"
#include <sqlite3.h>

enum { CUSTOMERS = 1000, PRODUCTS = 300, ORDERS = 6000, LOOKUPS = 400 };

// A database in memory needs no more of an operating system than this.
static int no_randomness(sqlite3_vfs *vfs, int size, char *out) {
  memset(out, 0, size);
  return size;
}

int sqlite3_os_init(void) {
  static sqlite3_vfs vfs = {
      .iVersion = 1, .mxPathname = 64, .zName = "none", .xRandomness = no_randomness};
  return sqlite3_vfs_register(&vfs, 1);
}

int sqlite3_os_end(void) { return SQLITE_OK; }

static void sql_below(sqlite3_context *call, int count, sqlite3_value **args) {
  sqlite3_result_int(call, random_skewed(sqlite3_value_int(args[0])));
}

static void sql_word(sqlite3_context *call, int count, sqlite3_value **args) {
  sqlite3_result_text(call, random_word(), -1, SQLITE_STATIC);
}

static int sum_row(void *unused, int count, char **values, char **names) {
  for (int i = 0; i < count; i++)
    sum_bytes(values[i], values[i] ? strlen(values[i]) : 0);
  return 0;
}

static void execute(sqlite3 *db, const char *sql) {
  char *error;
  if (sqlite3_exec(db, sql, sum_row, NULL, &error) != SQLITE_OK) {
    fprintf(stderr, "%s: %s\n", sql, error);
    exit(1);
  }
}

static void insert(sqlite3 *db, int rows, const char *sql) {
  sqlite3_stmt *statement;
  REQUIRE(sqlite3_prepare_v2(db, sql, -1, &statement, NULL) == SQLITE_OK);
  for (int id = 0; id < rows; id++) {
    sqlite3_bind_int(statement, 1, id);
    REQUIRE(sqlite3_step(statement) == SQLITE_DONE);
    sqlite3_reset(statement);
  }
  sqlite3_finalize(statement);
}

static void load(sqlite3 *db) {
  execute(db, "BEGIN;"
              "CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT,"
              "  city TEXT, referrer INT);"
              "CREATE TABLE product(id INTEGER PRIMARY KEY, title TEXT,"
              "  price REAL CHECK(price > 0), sold INT DEFAULT 0);"
              "CREATE TABLE sale(id INTEGER PRIMARY KEY, customer INT,"
              "  product INT, amount INT, day INT, note TEXT);"
              "CREATE INDEX sale_customer ON sale(customer, day);"
              "CREATE TRIGGER tally AFTER INSERT ON sale BEGIN UPDATE product"
              "  SET sold = sold + new.amount WHERE id = new.product; END");
  insert(db, CUSTOMERS,
         "INSERT INTO customer VALUES(?1, word() || ' ' || word(), word(),"
         "  nullif(below(?1), ?1))");
  insert(db, PRODUCTS,
         "INSERT INTO product VALUES(?1, word() || '-' || ?1,"
         "  1 + below(9000) / 4.0, 0)");
  insert(db, ORDERS,
         "INSERT INTO sale VALUES(?1, below(1000), below(300), 1 + below(20),"
         "  ?1 / 17, word() || ' ' || word() || ' ' || word())");
  execute(db, "CREATE INDEX sale_note ON sale(note); COMMIT; ANALYZE");
}

static const char *const REPORTS[] = {
    "SELECT city, count(*), sum(amount * price) AS total FROM sale"
    "  JOIN customer c ON c.id = customer JOIN product p ON p.id = product"
    "  GROUP BY city ORDER BY total DESC, city LIMIT 50",
    "SELECT count(*), max(upper(note)) FROM sale WHERE note LIKE '%te%a_'",
    "SELECT id, sum(amount) OVER (PARTITION BY product ORDER BY id ROWS 5"
    "  PRECEDING) FROM sale WHERE day < 90",
    "WITH RECURSIVE chain(id, depth) AS (SELECT 0, 0 UNION ALL SELECT c.id,"
    "  depth + 1 FROM customer c JOIN chain ON c.referrer = chain.id)"
    "  SELECT depth, count(*) FROM chain GROUP BY depth",
    "SELECT name FROM customer c WHERE NOT EXISTS (SELECT 1 FROM sale"
    "  WHERE customer = c.id AND amount > 3) ORDER BY name",
    "SELECT date('2024-01-01', day || ' days'), count(DISTINCT product),"
    "  avg(amount) FROM sale GROUP BY day",
    "SELECT json_group_array(json_object('title', title, 'sold', sold))"
    "  ->> '$[17].title' FROM product",
};

// Each statement is parsed and planned anew, as many applications have it.
static void look_up(sqlite3 *db) {
  for (int i = 0; i < LOOKUPS; i++) {
    char *sql = sqlite3_mprintf("SELECT title, amount FROM sale JOIN product p ON p.id = product"
                                "  WHERE customer = %d AND day BETWEEN %d AND 350"
                                "  ORDER BY price, sale.id LIMIT 5",
                                random_below(CUSTOMERS), i % 300);
    execute(db, sql);
    sqlite3_free(sql);
  }
}

static void run_round(void) {
  sqlite3 *db;
  REQUIRE(sqlite3_open(":memory:", &db) == SQLITE_OK);
  sqlite3_create_function(db, "below", 1, SQLITE_UTF8, 0, sql_below, 0, 0);
  sqlite3_create_function(db, "word", 0, SQLITE_UTF8, 0, sql_word, 0, 0);
  load(db);
  for (size_t i = 0; i < COUNT(REPORTS); i++) {
    execute(db, REPORTS[i]);
    report("report");
  }
  look_up(db);
  report("lookups");
  execute(db, "UPDATE sale SET note = note || ' again' WHERE id % 4 = 0;"
              "BEGIN; DELETE FROM sale WHERE amount > 6; ROLLBACK;"
              "DELETE FROM sale WHERE day % 5 = 0;"
              "SELECT count(*), sum(length(note)) FROM sale;"
              "PRAGMA integrity_check");
  report("changes");
  REQUIRE(sqlite3_close(db) == SQLITE_OK);
}
