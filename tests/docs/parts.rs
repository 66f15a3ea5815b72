//! Imports go one way, in the order of the architecture's table.

use std::fs;
use std::path::{Path, PathBuf};

use crate::page::Page;

fn rust_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| rust_files(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|it| it == "rs") => vec![path.into()],
        Err(_) => Vec::new(),
    }
}

/// Whether code names a part, as `crate::part` or in `crate::{other, part}`.
fn names(code: &str, part: &str) -> bool {
    code.split("crate::").skip(1).any(|rest| {
        let paths = rest.strip_prefix('{').map_or(rest.lines().next(), |it| it.split(';').next());
        let mut words = paths.unwrap_or("").split(|c: char| !c.is_alphanumeric() && c != '_');
        if rest.starts_with('{') { words.any(|it| it == part) } else { words.next() == Some(part) }
    })
}

#[test]
fn each_part_is_in_the_table_and_imports_only_those_above_it() {
    let page = Page::at("docs/architecture.md");
    let table = page.text.split("\n\n").find(|it| it.starts_with("| Part of")).unwrap();
    let parts: Vec<_> = table.lines().skip(2).map(|row| row.split('`').nth(1).unwrap()).collect();
    let mut faults = Vec::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_str().unwrap();
        let Some(row) = parts.iter().position(|part| *part == name) else {
            assert!(["lib.rs", "main.rs"].contains(&name), "the table lacks `{name}`");
            continue;
        };
        for file in rust_files(&path) {
            let code = fs::read_to_string(&file).unwrap();
            let below = parts[row + 1..].iter().map(|part| part.trim_end_matches(".rs"));
            let named = below.filter(|part| names(&code, part));
            faults.extend(named.map(|part| format!("{} imports {part}", file.display())));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
