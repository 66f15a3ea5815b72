//! Each link leads to a file, and to a heading if it names one. The README lists every page.

use crate::page::Page;

fn prose(page: &Page) -> String {
    page.rewritten(|_| Some(String::new()))
}

/// Where its links lead, within the project.
fn targets(page: &Page) -> Vec<String> {
    let outside_code: String = prose(page).split('`').step_by(2).collect();
    let links = outside_code.split("](").skip(1).filter_map(|rest| rest.split(')').next());
    links.filter(|target| !target.contains("://")).map(String::from).collect()
}

/// The names that GitHub gives its headings.
fn anchors(page: &Page) -> Vec<String> {
    let anchor = |line: &str| {
        let title = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        title.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_leads_somewhere() {
    let (mut count, mut broken) = (0, Vec::new());
    for page in Page::all() {
        let own = anchors(&page);
        for target in targets(&page) {
            let (file, anchor) = target.split_once('#').unwrap_or((&target, ""));
            let path = page.path.parent().unwrap().join(file);
            let is_sound = match (file, anchor) {
                (_, "") => path.exists(),
                ("", _) => own.contains(&anchor.into()),
                _ => path.exists() && anchors(&Page::at(path)).contains(&anchor.into()),
            };
            count += 1;
            broken.extend((!is_sound).then(|| format!("{}: {target}", page.path.display())));
        }
    }
    assert!(count > 50, "only {count} links were found");
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn the_readme_lists_every_page() {
    let readme = Page::at("README.md");
    let listed: Vec<_> = targets(&readme).iter().map(|it| readme.path.with_file_name(it)).collect();
    let mut missing: Vec<_> = Page::all().into_iter().map(|page| page.path).collect();
    missing.retain(|path| *path != readme.path && !listed.contains(path));
    assert!(missing.is_empty(), "{missing:?}");
}
