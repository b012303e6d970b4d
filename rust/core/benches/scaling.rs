//! Prints the time of the Rust core on each workload, by instruction set and by thread count, and
//! checks that every run gives the same bits.
//!
//! Usage: cargo bench --package entropic-scree-core [-- workload ...]

use std::time::{Duration, Instant};

use entropic_scree_core::*;
use half::f16;
use memmap2::MmapMut;
use ndarray::{Array2, ShapeBuilder};
use xxhash_rust::xxh3::xxh3_64;

/// A measurement is the fastest of the runs that fit in this time.
const TIME_BUDGET: Duration = Duration::from_millis(700);

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    /// Encoding, and the information matrix.
    Information,
    /// Encoding, and the excess matrix.
    Excess,
    /// Encoding, and the information of the first column with each column.
    Target,
    /// The product of a square float16 tile with as many vectors as the workload has rows.
    Product,
}

/// Name, operation, row count, column count, and the state counts that the columns take in turn.
/// A state count of 0 stands for a continuous column.
type Workload = (&'static str, Operation, usize, usize, &'static [u32]);

const WORKLOADS: &[Workload] = &[
    ("continuous", Operation::Information, 10_000, 600, &[22]),
    ("mixed", Operation::Information, 5_000, 1_000, &[18, 2]),
    ("binary", Operation::Information, 10_000, 2_000, &[2]),
    ("likert", Operation::Information, 3_000, 1_500, &[5]),
    ("short", Operation::Information, 200, 3_000, &[6]),
    ("tall", Operation::Information, 60_000, 200, &[40]),
    ("narrow", Operation::Information, 2_000_000, 8, &[0]),
    ("mid", Operation::Excess, 5_000, 2_000, &[0, 2]),
    ("genotypes", Operation::Excess, 1_814, 5_000, &[3]),
    ("target", Operation::Target, 2_000, 10_000, &[0, 3]),
    ("product8", Operation::Product, 8, 6_000, &[]),
    ("product16", Operation::Product, 16, 6_000, &[]),
    ("product32", Operation::Product, 32, 6_000, &[]),
];

type Runner = Box<dyn Fn(InstructionSet) -> (Duration, u64) + Sync>;

/// Fresh zeroed pages, as NumPy allocates a large array.
fn allocate_pages(byte_count: usize) -> MmapMut {
    let map = MmapMut::map_anon(byte_count).unwrap();
    #[cfg(target_os = "linux")]
    let _advisory_result = map.advise(memmap2::Advice::HugePage);
    map
}

fn create_counting_runner(&(_, operation, row_count, column_count, states): &Workload) -> Runner {
    let mut random = fastrand::Rng::with_seed(0);
    let table = Array2::from_shape_fn((row_count, column_count).f(), |(_, column)| {
        match states[column % states.len()] {
            0 => random.f32(),
            state_count => random.u32(..state_count) as f32,
        }
    });
    let bin_count = (row_count as f64).cbrt().ceil() as usize;
    let rule = BinningRule { bin_count, isolate_ties: true };
    Box::new(move |instruction_set| {
        let (start, progress) = (Instant::now(), &Progress::default());
        let blocks =
            [ValueBlock { values: Values::F32(table.view()), mask: None, is_categorical: false }];
        let encoded = encode_columns(&blocks, rule, false, progress).unwrap();
        let columns: Vec<_> = encoded.iter().map(|encoded| &encoded.column).collect();
        let right = (operation == Operation::Target).then_some(&columns[..1]);
        let cell_count = column_count * right.map_or(column_count, <[_]>::len);
        let mut output =
            allocate_pages(cell_count * if operation == Operation::Excess { 2 } else { 8 });
        let mut matrices = OutputMatrices::default();
        match operation {
            Operation::Excess => matrices.excess = Some(bytemuck::cast_slice_mut(&mut output)),
            _ => matrices.information = Some(bytemuck::cast_slice_mut(&mut output)),
        }
        compute_pair_matrices(&columns, right, matrices, instruction_set, progress).unwrap();
        (start.elapsed(), xxh3_64(&output))
    })
}

fn create_product_runner(vector_count: usize, size: usize) -> Runner {
    let mut random = fastrand::Rng::with_seed(0);
    let mut cells = allocate_pages(size * size * 2);
    bytemuck::cast_slice_mut(&mut cells).fill_with(|| f16::from_f32(random.f32() - 0.5));
    let block = Array2::from_shape_simple_fn((2 * size, vector_count), || random.f64());
    Box::new(move |instruction_set| {
        let start = Instant::now();
        let cells = TileCells::F16(bytemuck::cast_slice(&cells));
        let tiles = [Tile { cells, first_row: 0, first_column: size, width: size }];
        let product =
            multiply_tiles(&tiles, block.view(), instruction_set, &Progress::default()).unwrap();
        let bytes = bytemuck::cast_slice(product.as_slice().unwrap());
        (start.elapsed(), xxh3_64(bytes))
    })
}

/// The shortest time in milliseconds, and the hash of the output.
fn measure(runner: &Runner, instruction_set: InstructionSet, thread_count: usize) -> (f64, u64) {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
    let start = Instant::now();
    let (mut shortest, hash) = pool.install(|| runner(instruction_set));
    while start.elapsed() < TIME_BUDGET {
        shortest = shortest.min(pool.install(|| runner(instruction_set)).0);
    }
    (shortest.as_secs_f64() * 1e3, hash)
}

fn main() {
    let names: Vec<String> = std::env::args().skip(1).filter(|a| !a.starts_with('-')).collect();
    let core_count = std::thread::available_parallelism().map_or(1, usize::from);
    let powers_of_two = (1..).map(|exponent| 1 << exponent).take_while(|&count| count < core_count);
    let thread_counts: Vec<usize> =
        powers_of_two.chain((core_count > 1).then_some(core_count)).collect();

    print!("| Workload |");
    InstructionSet::available().for_each(|set| print!(" {}, 1 thread |", set.name()));
    thread_counts.iter().for_each(|count| print!(" {count} threads |"));
    let column_count = 1 + InstructionSet::available().count() + thread_counts.len();
    println!("\n|{}", " --- |".repeat(column_count));

    for workload @ &(name, operation, row_count, column_count, _) in WORKLOADS {
        if !names.is_empty() && !names.iter().any(|requested| requested == name) {
            continue;
        }
        let runner = match operation {
            Operation::Product => create_product_runner(row_count, column_count),
            _ => create_counting_runner(workload),
        };
        let (serial_time, expected_hash) = measure(&runner, InstructionSet::best(), 1);
        print!("| {name} | {serial_time:.1} ms |");
        for instruction_set in InstructionSet::available().skip(1) {
            let (time, hash) = measure(&runner, instruction_set, 1);
            // The portable product has no fused multiply-add, so it rounds differently.
            let is_exempt = operation == Operation::Product && instruction_set.name() == "portable";
            assert!(hash == expected_hash || is_exempt, "{name} differs on {instruction_set:?}");
            print!(" {time:.1} ms |");
        }
        for &thread_count in &thread_counts {
            let (time, hash) = measure(&runner, InstructionSet::best(), thread_count);
            assert_eq!(hash, expected_hash, "{name} differs on {thread_count} threads");
            print!(" {time:.1} ms, {:.2}× |", serial_time / time);
        }
        println!();
    }
}
