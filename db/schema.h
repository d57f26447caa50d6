/* The tables of a profile database, and the statements that change them. */
#ifndef DB_SCHEMA_H
#define DB_SCHEMA_H

extern const char db_schema[];

/* A file that lacks this table is whole, and gets it from the first writer. */
extern const char db_contenders[];

/* Their parameters are named after the fields of a db_row. They call two functions: instant(time),
 * and merit(vendor_id, features, limits, problem, shader_hash, config), which gives a db_merit. */
typedef enum db_statement {
    ADD_DEVICE,
    MERGE_DEVICE,
    REPLACE_MEASUREMENT,
    REPLACE_WINNER,
    MERGE_MEASUREMENT,
    DEPOSE_WINNER,
    DELETE_MEASUREMENT,
    DELETE_WINNER,

    /* The rest needs the table of contenders. */
    SET_WINNER_ASIDE,
    ADD_CONTENDER,
    DEPOSE_CONTENDERS,
    DELETE_CONTENDERS,

    /* An election is these, in this order. */
    ENTER_WINNERS,
    RETIRE_BEATEN,
    APPOINT_BEST,
    DELETE_FAULTY_WINNERS,
    CROWN_BEST,
    DELETE_CROWNED,
    STATEMENT_COUNT
} db_statement;

extern const char *const db_statements[STATEMENT_COUNT];

#endif
