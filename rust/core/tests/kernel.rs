//! Each instruction set against one histogram for each pair. This also runs under emulation.

use std::collections::HashMap;

use entropic_scree_core::*;
use ndarray::Array2;

/// Dependent columns; every third has missing values.
fn create_table(row_count: usize, state_counts: &[u32]) -> Array2<f64> {
    let mut random = fastrand::Rng::with_seed(row_count as u64);
    let latent: Vec<f64> = (0..row_count).map(|_| random.f64()).collect();
    Array2::from_shape_fn((row_count, state_counts.len()), |(row, column)| {
        let draw = if random.bool() { latent[row] } else { random.f64() };
        let is_missing = column % 3 == 2 && row % 11 == column % 11;
        if is_missing { f64::NAN } else { (draw * f64::from(state_counts[column])).floor() }
    })
}

fn encode_table(table: &Array2<f64>, progress: &Progress) -> Result<Vec<Column>> {
    let values = Values::F64(table.view());
    let blocks = [ValueBlock { values, mask: None, is_categorical: true }];
    let rule = BinningRule { bin_count: 2, isolate_ties: false };
    let encoded = encode_columns(&blocks, rule, false, progress)?;
    Ok(encoded.into_iter().map(|encoded| encoded.column).collect())
}

fn compute_information(
    columns: &[Column],
    instruction_set: InstructionSet,
    progress: &Progress,
) -> Result<Vec<f64>> {
    let mut matrix = vec![f64::NAN; columns.len().pow(2)];
    let matrices = OutputMatrices { information: Some(&mut matrix), ..Default::default() };
    let columns: Vec<_> = columns.iter().collect();
    compute_pair_matrices(&columns, None, matrices, instruction_set, progress)?;
    Ok(matrix)
}

fn compute_reference(table: &Array2<f64>, x: usize, y: usize) -> f64 {
    let pairs = table.rows().into_iter().map(|row| (row[x], row[y]));
    let pairs: Vec<_> = pairs.filter(|(a, b)| !a.is_nan() && !b.is_nan()).collect();
    let compute_entropy = |get_key: fn(&(f64, f64)) -> (u32, u32)| {
        let mut counts = HashMap::new();
        pairs.iter().for_each(|pair| *counts.entry(get_key(pair)).or_insert(0.0) += 1.0);
        counts.values().map(|n| n / pairs.len() as f64).map(|p: f64| -p * p.ln()).sum::<f64>()
    };
    compute_entropy(|p| (p.0 as u32, 0)) + compute_entropy(|p| (0, p.1 as u32))
        - compute_entropy(|p| (p.0 as u32, p.1 as u32))
}

#[test]
fn each_instruction_set_matches_the_histograms() {
    let mixed = [2, 2, 3, 5, 22, 40, 1, 146, 256, 1000];
    let cases: [(usize, &[u32]); 6] = [
        (17, &mixed),
        (257, &mixed),
        (16_300, &mixed),
        (140_000, &[2, 2, 3]),
        (65, &[2; 520]),
        (700, &[22; 60]),
    ];
    let progress = &Progress::default();
    for (row_count, state_counts) in cases {
        let table = create_table(row_count, state_counts);
        let (columns, size) = (encode_table(&table, progress).unwrap(), state_counts.len());
        let reference = compute_information(&columns, InstructionSet::best(), progress).unwrap();
        for cell in (0..size * size).step_by(1 + size * size / 500) {
            let expected = compute_reference(&table, cell / size, cell % size);
            assert!((reference[cell] - expected).abs() < 1e-11, "{row_count} rows, cell {cell}");
        }
        for instruction_set in InstructionSet::available() {
            let actual = compute_information(&columns, instruction_set, progress).unwrap();
            assert!(actual == reference, "{instruction_set:?}");
        }
    }
}

/// Shapes whose columns are listed in groups, in private, shared and multiple blocks.
#[test]
fn grouped_columns_match_single_pairs() {
    let cases: [(usize, usize, &[u32]); 5] = [
        (3_000, 1_200, &[2, 2, 3, 1]),
        (6_000, 130, &[18, 18, 5]),
        (40_000, 50, &[30, 32]),
        (70_000, 45, &[40, 41, 2]),
        (140_000, 40, &[60, 7]),
    ];
    let progress = &Progress::default();
    let pools = [1, 3].map(|count| rayon::ThreadPoolBuilder::new().num_threads(count).build());
    for (row_count, size, state_counts) in cases {
        let state_counts: Vec<u32> = state_counts.iter().copied().cycle().take(size).collect();
        let mut table = create_table(row_count, &state_counts);
        // Independent columns give the small counts that have their own path.
        let mut random = fastrand::Rng::with_seed(0);
        for column in (0..size).filter(|column| column % 40 < 30) {
            let draw = |_| f64::from(random.u32(..state_counts[column]));
            table.column_mut(column).mapv_inplace(draw);
        }
        table.slice_mut(ndarray::s![.., size - 14..size - 1]).fill(f64::NAN);
        let columns = encode_table(&table, progress).unwrap();
        let compute = |columns: &[Column], instruction_set| {
            compute_information(columns, instruction_set, progress).unwrap()
        };
        let reference = compute(&columns, InstructionSet::best());
        for (x, y) in (0..size).map(|x| (x, (7 * x + 1) % size)).filter(|(x, y)| x != y) {
            let pair = compute(&[columns[x].clone(), columns[y].clone()], InstructionSet::best());
            assert_eq!(reference[x * size + y], pair[1], "{row_count} rows, pair {x}, {y}");
        }
        for (instruction_set, pool) in InstructionSet::available().zip(pools.iter().cycle()) {
            let actual = pool.as_ref().unwrap().install(|| compute(&columns, instruction_set));
            assert!(actual == reference, "{row_count} rows, {instruction_set:?}");
        }
    }
}

#[test]
fn tile_product_matches_the_dense_product() {
    let size = 1000;
    let matrix = Array2::from_shape_fn((size, size), |(i, j)| (i * j % 17) as f64 - 8.0);
    let cells: Vec<_> = matrix.iter().map(|&cell| half::f16::from_f64(cell)).collect();
    let wide_cells: Vec<_> = matrix.iter().map(|&cell| cell as f32).collect();
    let block = Array2::from_shape_fn((size, 19), |(i, j)| ((i + j * j) % 7) as f64);
    for cells in [TileCells::F16(&cells), TileCells::F32(&wide_cells)] {
        let tiles = [Tile { cells, first_row: 0, first_column: 0, width: size }];
        for instruction_set in InstructionSet::available() {
            let product =
                multiply_tiles(&tiles, block.view(), instruction_set, &Progress::default());
            assert!(product.unwrap() == matrix.dot(&block), "{instruction_set:?}");
        }
    }
}

#[test]
fn cancellation_is_an_error() {
    let table = create_table(50, &[2, 3]);
    let progress = &Progress::default();
    let columns = encode_table(&table, progress).unwrap();
    progress.cancel();
    assert_eq!(encode_table(&table, progress), Err(Error::Cancelled));
    assert_eq!(columns[0].compute_partition_fingerprint(progress), Err(Error::Cancelled));
    let information = compute_information(&columns, InstructionSet::best(), progress);
    assert_eq!(information, Err(Error::Cancelled));
}

#[test]
#[should_panic(expected = "columns must have one length")]
fn columns_of_different_lengths_panic() {
    let progress = &Progress::default();
    let columns = [50, 60].map(|row_count| encode_table(&create_table(row_count, &[2]), progress));
    let _ = compute_information(
        &columns.map(Result::unwrap).concat(),
        InstructionSet::best(),
        progress,
    );
}

#[test]
fn failed_allocation_is_an_error() {
    let bytes = 1 << 62;
    assert_eq!(allocate_zeroed::<u8>(bytes), Err(Error::OutOfMemory { bytes }));
    assert_eq!(allocate_capacity::<u8>(bytes), Err(Error::OutOfMemory { bytes }));
}

#[test]
#[cfg(target_arch = "aarch64")]
fn arm_uses_neon() {
    assert_eq!(InstructionSet::best().name(), "neon");
}
