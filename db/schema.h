/* The tables of a profile database, and the statements that change them. */
#ifndef DB_SCHEMA_H
#define DB_SCHEMA_H

extern const char db_schema[];

/* Their parameters are named after the fields of a db_row and of a db_merit. */
typedef enum db_statement {
    ADD_DEVICE,
    REPLACE_MEASUREMENT,
    REPLACE_WINNER,
    MERGE_MEASUREMENT,
    MERGE_WINNER,
    DEPOSE_HERE,
    DEPOSE_STALE_TOO,
    DEPOSE_EVERYWHERE,
    DELETE_MEASUREMENT,
    DELETE_WINNER,
    STATEMENT_COUNT
} db_statement;

extern const char *const db_statements[STATEMENT_COUNT];

#endif
