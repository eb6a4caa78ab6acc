#include "tools/memshim/plan/model/patterns.h"
#include "tools/memshim/plan/model/paths.h"

#include <fnmatch.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPRESSION_MARK "re:"

enum { MOST_NAME_BYTES = 256 };

struct pattern {
    struct pattern *next;
    int value;
    bool is_expression;
    regex_t expression;
    char shell_pattern[MOST_NAME_BYTES];
};

/* Translates the Python forms that POSIX lacks, and anchors the start as re.match does. No form
 * grows to more than three times its length. */
static bool compile(regex_t *expression, const char *python) {
    static const char *const forms[][2] = {
        {"\\\\", "\\\\"}, {"\\d", "[0-9]"}, {"\\A", "^"}, {"\\Z", "$"}, {"(?:", "("}};
    char *posix = malloc(3 * strlen(python) + sizeof "^()");
    if (posix == NULL) {
        return false;
    }
    char *end = stpcpy(posix, "^(");
    while (*python != '\0') {
        size_t form = 0;
        while (form < COUNT(forms) && !name_starts_with(python, forms[form][0])) {
            form++;
        }
        if (form < COUNT(forms)) {
            end = stpcpy(end, forms[form][1]);
            python += strlen(forms[form][0]);
        } else {
            *end++ = *python++;
        }
    }
    stpcpy(end, ")");
    bool is_compiled = regcomp(expression, posix, REG_EXTENDED | REG_NOSUB) == 0;
    free(posix);
    return is_compiled;
}

void patterns_add(struct patterns *patterns, const char *text, int value) {
    bool is_expression = name_starts_with(text, EXPRESSION_MARK);
    if (!is_expression && strchr(text, '*') == NULL) {
        char name[MOST_NAME_BYTES];
        snprintf(name, sizeof name, "%.*s", (int)strlen(text) - name_ends_with(text, "."), text);
        patterns->names = patterns->names ?: json_object();
        if (json_object_get(patterns->names, name) == NULL) {
            json_object_set_new(patterns->names, name, json_integer(value));
        }
        return;
    }
    struct pattern *pattern = malloc(sizeof *pattern);
    if (pattern == NULL ||
        (is_expression && !compile(&pattern->expression, text + strlen(EXPRESSION_MARK)))) {
        patterns->has_unread = true;
        free(pattern);
        return;
    }
    /* The module's name gets a dot at its end, so this matches it and the modules inside it. */
    snprintf(pattern->shell_pattern, sizeof pattern->shell_pattern, "%s.*", text);
    pattern->is_expression = is_expression;
    pattern->value = value;
    pattern->next = patterns->others;
    patterns->others = pattern;
}

int patterns_find(const struct patterns *patterns, const char *module) {
    char dotted[MOST_NAME_BYTES];
    snprintf(dotted, sizeof dotted, "%.*s.", MOST_NAME_BYTES - 2, module);
    int lowest = NO_PATTERN;
    for (char *start = dotted; *start != '\0'; start += strcspn(start, ".") + 1) {
        for (char *end = strchr(start, '.'); end != NULL; end = strchr(end + 1, '.')) {
            *end = '\0';
            const json_t *value = json_object_get(patterns->names, start);
            lowest = value != NULL ? MIN(lowest, (int)json_integer_value(value)) : lowest;
            *end = '.';
        }
    }
    for (const struct pattern *each = patterns->others; each != NULL; each = each->next) {
        if (each->value < lowest &&
            (each->is_expression ? regexec(&each->expression, module, 0, NULL, 0)
                                 : fnmatch(each->shell_pattern, dotted, 0)) == 0) {
            lowest = each->value;
        }
    }
    return lowest;
}

void patterns_free(struct patterns *patterns) {
    json_decref(patterns->names);
    while (patterns->others != NULL) {
        struct pattern *pattern = patterns->others;
        patterns->others = pattern->next;
        if (pattern->is_expression) {
            regfree(&pattern->expression);
        }
        free(pattern);
    }
}
