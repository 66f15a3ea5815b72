use std::fs;
use std::io::Read;
use std::process::Command;

use insta::assert_snapshot;
use tallow::{Output, Session};

use crate::{HOSTILE, HOSTILE_SHOWN, printed, svg_text, transcript};

/// The picture that code shows in a notebook.
fn svg(code: &str) -> String {
    let cell = Session::new().cell(code);
    match cell.outputs() {
        [Output::Result(shown)] => shown.svg().unwrap().into(),
        outputs => panic!("{code}: {outputs:?} {:?}", cell.error()),
    }
}

#[test]
fn each_kind_in_the_terminal() {
    assert_snapshot!(transcript(
        r#"x = linspace(0, 6, 40); size = (4, 2)
        plot(x, sin(x), title="sine", xlabel="angle", ylabel="height", figsize=size)
        plot(dict(slow=0.9 ** arange(50), fast=0.7 ** arange(30)), logy=True, figsize=size)
        plot(x, x, xlim=(5, 1), ylim=(None, 4), figsize=size)
        scatter(cos(x), sin(x), c=x > 3, label="late", figsize=size)
        scatter(x, x * x, c=x, figsize=size)
        hist(x * x, bins=6, figsize=size)
        hist([x, x / 2], bins=[0, 2, 4, 6], density=True, labels=["x", "half"], figsize=size)
        imshow(arange(12).reshape(3, 4), title="ramp", figsize=size)
        imshow(x[:, None] + x, origin="lower", figsize=size)"#
    ));
}

#[test]
fn awkward_data_in_the_terminal() {
    assert_snapshot!(transcript(
        "size = (4, 1.5)
        plot([], figsize=size)
        plot([7, 7, 7], figsize=size)
        plot([1, 10, nan, 100, -inf, 0, 10, 1], logy=True, figsize=size)
        plot([-1e308, 1e308], figsize=size)
        hist([0.25, 0.25, nan], figsize=size)
        imshow([[0, nan], [1, inf]], figsize=size)"
    ));
}

#[test]
fn mistakes_are_explained() {
    assert_snapshot!(transcript(
        r#"plot()
        plot([1, 2, 3], [1, 2])
        plot(zeros((2, 2, 2)))
        plot(zeros((2, 20000)))
        plot([1, 2], "loss")
        plot([1, 2], labels=["a", "b"])
        plot([1, 2], color="mauve")
        plot([1, 2], logy=True, ylim=(0, 1))
        plot([1, 2], xlim=5)
        plot([1, 2], figsize=(640, 480))
        plot([1, 2], file="a.png")
        input x: f64[3]; plot(x)
        fn f(x) { plot(x) }
        scatter([1, 2], [1, 2], c=[1])
        hist([1, 2], bins=0)
        hist([1, 2], bins=[2, 1])
        imshow(zeros((8, 5, 5)))
        imshow(eye(2), cmap="jet")
        progress(5)"#
    ));
}

#[test]
fn a_plot_and_a_histogram_as_svg() {
    let labels = "title='T', xlabel='x', ylabel='y', figsize=(3, 2)";
    assert_snapshot!(
        "plot",
        svg(&format!("plot([1, 4], 'o', [2, 3], '--', labels=['a', 'b'], {labels})"))
    );
    assert_snapshot!("hist", svg(&format!("hist([1, 2, 2], {labels})")));
}

#[test]
fn every_spelling_of_the_same_series_draws_the_same() {
    let start = "a = array([1, 3, 2]); b = array([0, 1, 5]); shared w = a * 1.0";
    let same = |calls: &[&str]| {
        let pictures: Vec<_> = calls.iter().map(|call| svg(&format!("{start}; {call}"))).collect();
        for (call, picture) in calls.iter().zip(&pictures) {
            assert_eq!(*picture, pictures[0], "{call}");
        }
    };
    same(&[
        "plot(a)",
        "plot(range(3), [1, 3, 2])",
        "plot(w + 0)",
        "plot(cast(a, bf16))",
        "plot(cast(a, u8)[None])",
    ]);
    same(&[
        "plot(dict(p=a, q=b))",
        "plot([a, b], labels=['p', 'q'])",
        "plot(stack([a, b]).T, label=('p', 'q'))",
        "plot(zip(a, b), labels=['p', 'q'])",
        "plot(arange(3), [w, b], labels=['p', 'q'])",
        "plot(arange(3), a, arange(3), b, labels=['p', 'q'])",
    ]);
    same(&[
        "scatter(a, b)",
        "scatter(stack([a, b], axis=1))",
        "scatter([a, b])",
        "plot(a, b, 'o')",
    ]);
    same(&["scatter([1], [2])", "scatter([[1, 2]])", "scatter(1, 2)"]);
    same(&["hist(a, 2, (0, 4), log=True)", "hist(w[:, None], bins=2, xlim=(0, 4), logy=True)"]);
    let image = "arange(30).reshape(2, 5, 3)";
    same(&[&format!("imshow({image})"), &format!("imshow(moveaxis({image}, 2, 0) / 255)")]);
}

#[test]
fn a_draw_has_one_value_throughout_a_picture() {
    let picture = printed("x = uniform(500, fresh=True); scatter(x, x, xlim=(0, 1), ylim=(0, 1))");
    let corner = picture.lines().next().unwrap().split(['┤', '│']).nth(1).unwrap();
    assert!(corner.starts_with(&" ".repeat(50)), "{picture}");
}

#[test]
fn a_history_of_live_expressions_is_refused() {
    let code = "shared w = 1.0; losses = []; losses.append(w * 2); set w = 2; losses.append(w * 2)";
    for call in ["plot(losses)", "hist(losses)"] {
        let said = printed(&format!("{code}; print(fails(lambda: {call}))"));
        assert!(said.starts_with("error: two of these items are the same live"), "{call}: {said}");
    }
}

#[test]
fn labels_stay_text() {
    for call in ["plot([1, 2], label=s,", "hist(dict([(s, [1])]),", "scatter([1], [2], label=s,"] {
        let code = format!("s = {HOSTILE}; {call} title=s, xlabel=s, ylabel=s)");
        assert_eq!(svg_text(&svg(&code)).matches(HOSTILE_SHOWN).count(), 4, "{call}");
        assert_eq!(printed(&code).matches(HOSTILE_SHOWN).count(), 4, "{call}");
    }
}

#[test]
fn any_data_gives_a_sound_picture() {
    let data = [
        "zeros(0)",
        "zeros((0, 3))",
        "zeros((3, 0))",
        "[0]",
        "[nan]",
        "[inf, -inf]",
        "[True, False]",
        "[-2, -1]",
        "[5e-324, 1e-323]",
        "[-1.7e308, 1.7e308]",
        "[1e-300, 1e300]",
        "[1, 1 + 1e-15]",
        "[2 ** 62, 2 ** 62 + 1]",
        "full((2, 2), 1.7e308)",
    ];
    let calls = [
        "plot(d",
        "plot(d, d, logx=True, logy=True",
        "plot(d, 'o-', ylim=(0.5, 0.75)",
        "hist(d",
        "hist(d, 7, density=True",
        "hist(d, logx=True, logy=True",
        "hist(d, xlim=(3, 1), ylim=(None, 0)",
        "scatter(ravel(d), ravel(d), c=ravel(d) * 1.0",
        "imshow(d",
        "imshow(d, vmin=3",
    ];
    let mut session = Session::new();
    for (data, call) in data.iter().flat_map(|data| calls.map(|call| (data, call))) {
        let cell = session.cell(&format!("d = {data}; {call}, figsize=(2, 1))"));
        let [Output::Result(shown)] = cell.outputs() else {
            panic!("{data} {call}: {:?}", cell.error())
        };
        svg_text(shown.svg().unwrap());
        assert!(shown.text().contains('└'), "{data} {call}");
    }
}

#[test]
fn a_long_line_makes_a_small_file_and_keeps_its_spikes() {
    let code = "y = sin(arange(200000)); y[77777] = 9; y[123456] = -9; plot(y, ylim=(-9, 9))";
    let picture = svg(code);
    let path = picture.split("round\" d=\"M").nth(1).unwrap().split('"').next().unwrap();
    let heights = path.split(' ').skip(1).step_by(2).map(|y| y.parse::<f64>().unwrap());
    let (top, bottom) =
        heights.fold((f64::MAX, 0.0), |(top, bottom), y| (y.min(top), y.max(bottom)));
    assert_eq!((top, bottom), (16.5, 324.5), "the frame's top and bottom");
    assert!(picture.len() < 40_000);
}

/// The width and the pixels of the first PNG in a picture.
fn pixels(svg: &str) -> (usize, Vec<[u8; 4]>) {
    let encoded = svg.split("base64,").nth(1).unwrap().split('"').next().unwrap();
    let png = data_encoding::BASE64.decode(encoded.as_bytes()).unwrap();
    let width = u32::from_be_bytes(png[16..20].try_into().unwrap()) as usize;
    let mut rows = Vec::new();
    flate2::read::ZlibDecoder::new(&png[41..]).read_to_end(&mut rows).unwrap();
    (width, rows.chunks(1 + 4 * width).flat_map(|row| row[1..].as_chunks().0).copied().collect())
}

#[test]
fn a_crowd_of_dots_makes_a_small_file_and_keeps_its_outlier() {
    let picture =
        svg("x = uniform((2, 50000)); x[:, 7] = 9; scatter(x.T, xlim=(0, 9), ylim=(0, 9))");
    let (width, pixels) = pixels(&picture);
    assert!(pixels[width - 1][3] > 100 && pixels[width - 2][3] == 0 && picture.len() < 20_000);
}

#[test]
fn an_image_has_its_own_colours_the_right_way_up() {
    let (width, pixels) =
        pixels(&svg("imshow([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [9, 9, 9]]])"));
    let corners = [0, width - 1, pixels.len() - width, pixels.len() - 1].map(|at| pixels[at]);
    assert_eq!(corners, [[255, 0, 0, 255], [0, 255, 0, 255], [0, 0, 255, 255], [9, 9, 9, 255]]);
}

#[test]
fn a_script_writes_beside_itself_and_its_progress_is_silent_on_a_pipe() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("run.tl");
    let code = "plot([i * i for i in progress(range(9))], title='squares', file='a.SVG')";
    fs::write(&script, code).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_tallow")).arg(&script).output().unwrap();
    assert!(output.status.success() && output.stdout.is_empty() && output.stderr.is_empty());
    assert!(
        svg_text(&fs::read_to_string(folder.path().join("a.SVG")).unwrap()).contains("squares")
    );
}

#[test]
fn histories_that_are_still_empty_keep_their_labels() {
    assert!(printed("plot([[], []], labels=['train', 'test'])").contains("no data"));
}
