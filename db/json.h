/* Profiles as JSON: what `vktune export` writes, and what is shipped. docs/profiles.md describes
 * the format. */
#ifndef DB_JSON_H
#define DB_JSON_H

#include "db/rows.h"
#include <cJSON.h>

enum { DB_JSON_FORMAT = 1 };

/* Rows before a fault are visited, so scan twice or within a transaction. The message says where
 * in the document the fault lies. */
vkern_status db_scan_json(const cJSON *document, db_visitor visit, void *context);

/* The profiles in db/profiles/. */
vkern_status db_scan_shipped(db_visitor visit, void *context);

/* A document with no rows, or NULL without memory. */
cJSON *db_json_create(void);

/* A db_visitor whose context is such a document. */
vkern_status db_json_add(void *document, const db_row *row);

#endif
