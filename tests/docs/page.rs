//! The manual's pages, and the blocks of code in them.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{env, fs};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub struct Page {
    pub path: PathBuf,
    pub text: String,
}

pub struct Block<'a> {
    pub language: &'a str,
    /// The word after the language. The page's shell examples find the code in a file of this name.
    pub file: Option<&'a str>,
    pub code: &'a str,
    /// Where the code lies in the page.
    pub range: Range<usize>,
}

impl Page {
    /// The path starts at the project's folder.
    pub fn at(path: impl AsRef<Path>) -> Self {
        let path = Path::new(ROOT).join(path);
        Self { text: fs::read_to_string(&path).unwrap(), path }
    }

    pub fn all() -> Vec<Self> {
        let entries = fs::read_dir(Path::new(ROOT).join("docs")).unwrap();
        let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
        paths.into_iter().chain(["README.md".into()]).map(Self::at).collect()
    }

    pub fn blocks(&self) -> Vec<Block<'_>> {
        let (mut blocks, mut from) = (Vec::new(), 0);
        let fence = |from: usize| self.text[from..].find("\n```").map(|at| from + at + 1);
        while let Some(opening) = fence(from) {
            let title = self.text[opening + 3..].lines().next().unwrap();
            let start = opening + 3 + title.len() + 1;
            from = fence(start - 1).expect("a block is closed");
            let (language, file) =
                title.split_once(' ').map_or((title, None), |it| (it.0, Some(it.1)));
            blocks.push(Block {
                language,
                file,
                code: &self.text[start..from],
                range: start..from,
            });
        }
        blocks
    }

    /// The text, with other code in each block for which `new_code` gives some.
    pub fn rewritten(&self, mut new_code: impl FnMut(&Block) -> Option<String>) -> String {
        let (mut text, mut done) = (String::new(), 0);
        for block in self.blocks() {
            if let Some(code) = new_code(&block) {
                text.extend([&self.text[done..block.range.start], &code]);
                done = block.range.end;
            }
        }
        text + &self.text[done..]
    }

    /// Fails unless the page has this text. Where snapshots are being rewritten, so is the page.
    pub fn assert_is(&self, text: &str) {
        if self.text == text {
            return;
        }
        if env::var_os("INSTA_UPDATE").is_some_and(|when| when == "always") {
            return fs::write(&self.path, text).unwrap();
        }
        let same = self.text.lines().zip(text.lines()).take_while(|(old, new)| old == new).count();
        let [old, new] = [&self.text, text]
            .map(|text: &str| text.lines().skip(same).take(8).collect::<Vec<_>>().join("\n"));
        let place = format!("{}:{}", self.path.display(), same + 1);
        panic!("{place} has\n{old}\n\nin place of\n{new}\n\nINSTA_UPDATE=always rewrites it");
    }
}
