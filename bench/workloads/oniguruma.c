// Oniguruma: finds every match of everyday patterns in prose and server logs.

#include "samples.h"
#include <oniguruma.h>

enum { SIZE = 140000 };

static const char *const PATTERNS[] = {
    "\\b(?:\\d{1,3}\\.){3}\\d{1,3}\\b",
    "[\\w.+-]+@[\\w-]+\\.(?:com|org|net)",
    "^(?<host>\\S+) \\[(?<time>[^\\]]+)\\] \"(GET|POST) (.*?)\" [45]\\d\\d",
    "\\b(\\w+) \\1\\b",
    "(?i)\\b(?:the|ten|nat|so|her)\\w*",
    "(?<=, )\\p{Lower}+(?= \\w+\\.)",
    "\\p{Upper}[^.\\n]*?,[^.\\n]*\\.",
    "(?<path>/\\w+(?:\\g<path>|\\.html))",
    "\\b(?>[^aeiou\\W][aeiou]){4,}\\b",
};

static void sum_matches(const char *pattern, const UChar *text, const UChar *end) {
  const UChar *source = (const UChar *)pattern;
  regex_t *regex;
  REQUIRE(onig_new(&regex, source, source + strlen(pattern), ONIG_OPTION_NONE, ONIG_ENCODING_UTF8,
                   ONIG_SYNTAX_RUBY, NULL) == ONIG_NORMAL);
  OnigRegion *groups = onig_region_new();
  int found, matches = 0;
  for (const UChar *at = text; (found = onig_search(regex, text, end, at, end, groups, 0)) >= 0;
       at = text + groups->end[0], matches++)
    sum_bytes(groups->beg, groups->num_regs * sizeof *groups->beg);
  REQUIRE(found == ONIG_MISMATCH);
  printf("%d matches, ", matches);
  report("checksum");
  onig_region_free(groups, 1);
  onig_free(regex);
}

static void run_round(void) {
  OnigEncoding encoding = ONIG_ENCODING_UTF8;
  REQUIRE(onig_initialize(&encoding, 1) == ONIG_NORMAL);
  static char text[SIZE + LONGEST_LINE];
  char *end = text;
  while (end < text + SIZE)
    end = random_below(3) ? write_sentence(end) : write_log_line(end);
  for (size_t i = 0; i < COUNT(PATTERNS); i++)
    sum_matches(PATTERNS[i], (UChar *)text, (UChar *)end);
}
