//! Imports go one way: a part of `src` names only those above it in the architecture's table.

use std::fs;
use std::path::{Path, PathBuf};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn parts_in_order() -> Vec<String> {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let table = page.lines().skip_while(|line| !line.starts_with("| Part of `src/`")).skip(2);
    let rows = table.take_while(|line| line.starts_with('|'));
    rows.map(|row| row.split('`').nth(1).unwrap().trim_end_matches(".rs").into()).collect()
}

/// Unit tests may drive a whole session, so they are left out.
fn sources(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        _ if path.file_stem().is_some_and(|stem| stem == "tests") => Vec::new(),
        Ok(entries) => entries.flat_map(|entry| sources(entry.unwrap().path())).collect(),
        Err(_) => {
            path.extension().is_some_and(|it| it == "rs").then_some(path).into_iter().collect()
        }
    }
}

/// The first name of each path that starts at the crate's root.
fn imports(text: &str) -> Vec<String> {
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code: String = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let name = |path: &str| {
        path.trim_start().chars().take_while(|&c| c.is_alphanumeric() || c == '_').collect()
    };
    let names = |rest: &str| match rest.strip_prefix('{') {
        Some(group) => group.split('}').next().unwrap().split(',').map(name).collect(),
        None => vec![name(rest)],
    };
    code.split("crate::").skip(1).flat_map(names).filter(|name: &String| !name.is_empty()).collect()
}

#[test]
fn a_part_imports_only_those_above_it() {
    let (parts, src) = (parts_in_order(), Path::new(ROOT).join("src"));
    let place = |name: &str| parts.iter().position(|part| part == name);
    let (mut faults, mut count) = (Vec::new(), 0);
    for file in sources(src.clone()) {
        let top = file.strip_prefix(&src).unwrap().iter().next().unwrap();
        let part = top.to_str().unwrap().trim_end_matches(".rs");
        if ["lib", "main"].contains(&part) {
            continue;
        }
        let own = place(part).unwrap_or_else(|| panic!("the table lacks `{part}`"));
        for import in imports(&fs::read_to_string(&file).unwrap().replace('\r', "")) {
            count += 1;
            // Whatever else stands at the root is the session's, exported again.
            if place(&import).or(place("session")).unwrap() > own {
                faults.push(format!("{} imports `{import}`", file.display()));
            }
        }
    }
    assert!(count > 500, "only {count} imports were found");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
