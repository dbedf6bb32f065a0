//! Arguments that would fail a ggml assertion are rejected, and the device stays usable.

use sidetalk_ggml::DataType::{F16, F32, Q4_0, Q8_0};
use sidetalk_ggml::InputData::{Floats, Halves, Indices};
use sidetalk_ggml::{Api, Backend, BinaryOp, Builder, Error, Node, Result, UnaryOp};

fn open_backend() -> Backend {
    let devices = sidetalk_ggml::list_devices().unwrap();
    devices.iter().find(|device| device.api == Api::Cpu).unwrap().open(1).unwrap()
}

#[test]
fn invalid_tensors_and_inputs_are_rejected() {
    let backend = open_backend();
    let oversized = backend.allocate_zeros(F32, 1 << 20, 1 << 20);
    assert!(matches!(oversized, Err(Error::TooLarge { .. })));
    assert!(backend.allocate_zeros(F32, 0, 3).is_err());
    assert!(backend.allocate_zeros(Q8_0, 33, 1).is_err());
    assert!(backend.upload(Q4_0, 32, &[0; 19]).is_err());

    let constant = backend.upload(F32, 1, bytemuck::cast_slice(&[5_f32, 6.0])).unwrap();
    let mut builder = Builder::new(&backend, 8);
    let (table, indices) =
        (builder.add_tensor(&constant).unwrap(), builder.add_index_input(1, 2).unwrap());
    let row = builder.gather(table, indices).unwrap();
    assert!(builder.scatter(table, row, indices).is_err());
    assert!(Builder::new(&open_backend(), 8).add_tensor(&constant).is_err());
    drop(constant);

    let mut graph = builder.finish(&[row]).unwrap();
    for data in [Indices(vec![2]), Indices(vec![0, 0]), Floats(vec![0.0])] {
        assert!(graph.enqueue(&[data]).is_err() && graph.read_floats(0).is_err());
    }
    graph.enqueue(&[Indices(vec![1])]).unwrap();
    assert_eq!(graph.read_floats(0).unwrap(), [6.0]);
}

#[test]
fn redirected_result_is_followed_by_the_rest_of_its_tensor() {
    let backend = open_backend();
    let tensor = backend.upload_writable(&[0.0, 0.0, 7.0]).unwrap();
    let mut builder = Builder::new(&backend, 16);
    let input = builder.add_input([2, 1, 1]).unwrap();
    assert!(builder.redirect_result(input, &tensor).is_err());
    let rectified = builder.apply_unary(UnaryOp::Relu, input).unwrap();
    let extended = builder.redirect_result(rectified, &tensor).unwrap();
    assert!(builder.redirect_result(rectified, &tensor).is_err());
    let doubled = builder.apply_unary(UnaryOp::Scale(2.0), extended).unwrap();
    let mut graph = builder.finish(&[doubled]).unwrap();
    graph.enqueue(&[Floats(vec![-1.0, 3.0])]).unwrap();
    assert_eq!(graph.read_floats(0).unwrap(), [0.0, 6.0, 14.0]);
}

fn add_random_operation(
    builder: &mut Builder,
    nodes: &[Node],
    rng: &mut fastrand::Rng,
) -> Result<Node> {
    let [a, b, c] = [(); 3].map(|()| nodes[rng.usize(..nodes.len())]);
    let [x, y, z, s, t] = [(); 5].map(|()| [0, 1, 1, 2, 4, 32, usize::MAX][rng.usize(..7)]);
    match rng.u8(..15) {
        0 => builder.matmul(a, b),
        1 => builder.apply_binary(a, BinaryOp::Subtract, b),
        2 => builder.apply_unary([UnaryOp::Scale(2.0), UnaryOp::Normalize(0.0)][x % 2], a),
        3 => builder.softmax(a, 1.0, rng.bool().then_some(b)),
        4 => builder.find_block_maxima(a, x),
        5 => builder.concat(a, b),
        6 => builder.make_contiguous(a),
        7 => builder.gather(a, b),
        8 => builder.scatter(a, b, c),
        9 => builder.copy(a, b).map(|()| b),
        10 => builder.top_k(a, x),
        11 => builder.reshape(a, [x, y, z]),
        12 => builder.attend([a, b, b], 1.0, c),
        13 => builder.convert_to_f16(a),
        _ => builder.view(a, [0, 0, s][rng.usize(..3)], [x, y, z], [s, t]),
    }
}

#[test]
fn every_accepted_graph_runs() {
    let backend = open_backend();
    let dtypes = [F32, F16, Q8_0];
    let mut accepted_count = 0;
    for seed in 0..400 {
        let (mut rng, mut builder) = (fastrand::Rng::with_seed(seed), Builder::new(&backend, 40));
        let tensors = dtypes.map(|dtype| backend.allocate_zeros(dtype, 32, 4).unwrap());
        let mut nodes = Vec::from(tensors.map(|tensor| builder.add_tensor(&tensor).unwrap()));
        nodes.push(builder.add_input([32, 2, 1]).unwrap());
        nodes.push(builder.add_index_input(2, 4).unwrap());
        nodes.push(builder.add_mask_input(4, 2).unwrap());
        for _ in 0..200 {
            nodes.extend(add_random_operation(&mut builder, &nodes, &mut rng));
        }
        accepted_count += nodes.len();
        let data = [Floats(vec![0.5; 64]), Indices(vec![3, 0]), Halves(vec![0; 8])];
        assert_eq!(builder.finish(&[]).unwrap().enqueue(&data), Ok(()), "seed {seed}");
    }
    assert!(accepted_count > 400 * 20);
}
