// One dispatch for many arrays. Its shader has a Table of `entries`, each of which names the first
// of its workgroups.

// The last that begins at this workgroup or before.
Entry listed_entry(uvec2 table, uint count) {
    uint found = 0;
    for (uint left = count; left > 1; left -= left / 2)
        if (Table(table).entries[found + left / 2].first_group <= group_index()) found += left / 2;
    return Table(table).entries[found];
}
