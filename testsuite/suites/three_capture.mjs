// node three_capture.mjs PACKAGE FOLDER
// Has three.js, from the folder PACKAGE, draw each of its materials in several scenes, and writes each program that it
// links as FOLDER/NAME.vert and FOLDER/NAME.frag. The WebGL context is a mock, which only keeps the shaders.
import { writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

const [packageFolder, outputFolder] = process.argv.slice(2);
const THREE = await import(pathToFileURL(resolve(packageFolder, 'build/three.module.js')).href);

/** A context that calls `onLink` with the two sources of each program, and otherwise does nothing. */
function mockContext(onLink) {
  const parameters = { VERSION: 'WebGL 2.0', SCISSOR_BOX: [0, 0, 1, 1], VIEWPORT: [0, 0, 1, 1], MAX_TEXTURE_SIZE: 4096 };
  const methods = {
    getContextAttributes: () => ({}),
    // three has a path for browsers without each of these.
    getExtension: (name) => (['WEBGL_multi_draw', 'WEBGL_multisampled_render_to_texture'].includes(name) ? null : {}),
    getParameter: (name) => parameters[name] ?? 32,
    getShaderPrecisionFormat: () => ({ precision: 23 }),
    getProgramParameter: (_program, name) => (name.startsWith('ACTIVE_') ? 0 : true),
    getProgramInfoLog: () => '',
    getShaderInfoLog: () => '',
    createShader: (type) => ({ type }),
    shaderSource: (shader, source) => Object.assign(shader, { source }),
    attachShader: (program, shader) => Object.assign(program, { [shader.type]: shader.source }),
    linkProgram: (program) => onLink(program.VERTEX_SHADER, program.FRAGMENT_SHADER),
  };
  // A constant is its own name.
  return new Proxy({}, { get: (_target, name) => methods[name] ?? (/^[A-Z]/.test(name) ? name : () => ({})) });
}

function texture(settings = {}) {
  return Object.assign(new THREE.DataTexture(new Uint8Array(64 * 32 * 4), 64, 32), { needsUpdate: true }, settings);
}

function cubeTexture(settings = {}) {
  const faces = Array.from({ length: 6 }, () => ({ width: 16, height: 16 }));
  return Object.assign(new THREE.CubeTexture(faces), { needsUpdate: true }, settings);
}

/** Sets those of `values` that the material has. */
function set(material, values) {
  for (const [name, value] of Object.entries(values)) {
    if (name in material) material[name] = value;
  }
}

const maps = (names) => Object.fromEntries(names.split(' ').map((name) => [name, texture()]));

function addAttribute(geometry, name, lanes) {
  const attribute = new THREE.BufferAttribute(new Float32Array(geometry.attributes.position.count * lanes), lanes);
  geometry.setAttribute(name, attribute);
}

function addLights(scene, castShadow) {
  const lights = [new THREE.DirectionalLight(), new THREE.DirectionalLight(), new THREE.PointLight(), new THREE.SpotLight()];
  for (const light of lights) {
    light.position.set(1, 2, 3);
    light.castShadow = castShadow;
  }
  scene.add(...lights, new THREE.AmbientLight(), new THREE.HemisphereLight());
  return lights;
}

const shadows = (type) => ({ renderer, scene }) => {
  Object.assign(renderer.shadowMap, { enabled: true, type });
  addLights(scene, true);
};

/** Each changes a scene of one object. It may give a function that makes that object, if it is a mesh. */
const SCENES = {
  plain() {},
  lights({ scene, material }) {
    addLights(scene, false)[3].map = texture();
    scene.add(new THREE.RectAreaLight());
    set(material, { flatShading: true, side: THREE.DoubleSide });
  },
  shadows_pcf: shadows(THREE.PCFShadowMap),
  shadows_basic: shadows(THREE.BasicShadowMap),
  shadows_vsm: shadows(THREE.VSMShadowMap),
  maps({ scene, material, geometry }) {
    addLights(scene, false);
    addAttribute(geometry, 'uv1', 2);
    set(material, maps('map alphaMap normalMap emissiveMap roughnessMap metalnessMap specularMap gradientMap matcap'));
    set(material, { aoMap: texture({ channel: 1 }), alphaTest: 0.5 });
  },
  relief({ scene, material, geometry }) {
    addLights(scene, false);
    addAttribute(geometry, 'color', 4);
    set(material, maps('bumpMap displacementMap lightMap'));
    set(material, { vertexColors: true, alphaHash: true, dithering: true, premultipliedAlpha: true });
  },
  environment({ scene, material }) {
    scene.background = cubeTexture();
    set(material, { envMap: cubeTexture() });
  },
  panorama({ scene, material }) {
    scene.environment = texture({ mapping: THREE.EquirectangularReflectionMapping });
    Object.assign(scene, { background: scene.environment, backgroundBlurriness: 0.5 });
    set(material, { envMap: texture({ mapping: THREE.EquirectangularRefractionMapping }), combine: THREE.MixOperation });
  },
  layers({ scene, material, geometry }) {
    addLights(scene, false);
    addAttribute(geometry, 'tangent', 4);
    scene.environment = cubeTexture();
    set(material, { clearcoat: 1, sheen: 1, iridescence: 1, anisotropy: 1 });
    set(material, maps('normalMap clearcoatMap clearcoatNormalMap sheenColorMap iridescenceMap anisotropyMap'));
  },
  glass({ scene, material }) {
    addLights(scene, false);
    scene.background = texture();
    set(material, { transmission: 1, thickness: 1, dispersion: 1, depthPacking: THREE.RGBADepthPacking });
    set(material, maps('transmissionMap thicknessMap specularColorMap specularIntensityMap'));
  },
  skinned_morphs(parts) {
    const { geometry, material } = parts;
    shadows(THREE.PCFShadowMap)(parts);
    addAttribute(geometry, 'skinIndex', 4);
    addAttribute(geometry, 'skinWeight', 4);
    const { position, normal } = geometry.attributes;
    geometry.morphAttributes = { position: [position, position], normal: [normal, normal] };
    return () => {
      const mesh = new THREE.SkinnedMesh(geometry, material);
      mesh.bind(new THREE.Skeleton([new THREE.Bone()]));
      return mesh;
    };
  },
  instanced({ scene, material, geometry }) {
    addLights(scene, false);
    scene.fog = new THREE.FogExp2(0);
    return () => {
      const mesh = new THREE.InstancedMesh(geometry, material, 2);
      mesh.setColorAt(0, new THREE.Color());
      return mesh;
    };
  },
  batched({ material, geometry }) {
    return () => {
      const mesh = new THREE.BatchedMesh(1, 100, 100, material);
      mesh.setColorAt(mesh.addInstance(mesh.addGeometry(geometry)), new THREE.Color());
      return mesh;
    };
  },
  fog_clipping({ renderer, scene, material }) {
    scene.fog = new THREE.Fog(0);
    Object.assign(renderer, { toneMapping: THREE.ACESFilmicToneMapping, localClippingEnabled: true });
    renderer.clippingPlanes = [new THREE.Plane()];
    set(material, { clippingPlanes: [new THREE.Plane(), new THREE.Plane()], clipIntersection: true });
  },
  logarithmic_depth({ renderer, material }) {
    renderer.toneMapping = THREE.AgXToneMapping;
    renderer.clippingPlanes = [new THREE.Plane()];
    set(material, { alphaToCoverage: true, sizeAttenuation: false });
  },
};

/** A material for a member of ShaderLib that no class of three's uses. */
const fromLibrary = (name) => () => new THREE.ShaderMaterial({ name, ...THREE.ShaderLib[name] });

/** By their names in ShaderLib. The scenes' backgrounds add the two that are left. */
const MATERIALS = {
  basic: () => new THREE.MeshBasicMaterial(),
  lambert: () => new THREE.MeshLambertMaterial(),
  phong: () => new THREE.MeshPhongMaterial(),
  standard: () => new THREE.MeshStandardMaterial(),
  physical: () => new THREE.MeshPhysicalMaterial(),
  toon: () => new THREE.MeshToonMaterial(),
  matcap: () => new THREE.MeshMatcapMaterial(),
  normal: () => new THREE.MeshNormalMaterial(),
  depth: () => new THREE.MeshDepthMaterial(),
  distance: () => new THREE.MeshDistanceMaterial(),
  shadow: () => new THREE.ShadowMaterial(),
  points: () => new THREE.PointsMaterial(),
  dashed: () => new THREE.LineDashedMaterial(),
  sprite: () => new THREE.SpriteMaterial(),
  cube: fromLibrary('cube'),
  equirect: fromLibrary('equirect'),
};

/** The objects of the materials that are not for meshes. */
const OBJECTS = {
  points: (geometry, material) => new THREE.Points(geometry, material),
  dashed: (geometry, material) => new THREE.Line(geometry, material),
  sprite: (_geometry, material) => new THREE.Sprite(material),
};

function draw(materialName, sceneName, onLink) {
  const canvas = { addEventListener() {}, style: {}, width: 1, height: 1 };
  const logarithmicDepthBuffer = sceneName === 'logarithmic_depth';
  const renderer = new THREE.WebGLRenderer({ canvas, context: mockContext(onLink), logarithmicDepthBuffer });
  const material = Object.assign(MATERIALS[materialName](), { name: materialName });
  // The shadow pass, which alone uses this material, would give it its light.
  if (material.isMeshDistanceMaterial) renderer.properties.get(material).light = new THREE.PointLight();
  const [scene, geometry] = [new THREE.Scene(), new THREE.BoxGeometry()];
  const makeMesh = SCENES[sceneName]({ renderer, scene, material, geometry }) ?? (() => new THREE.Mesh(geometry, material));
  const object = (OBJECTS[materialName] ?? makeMesh)(geometry, material);
  scene.add(Object.assign(object, { castShadow: true, receiveShadow: true, frustumCulled: false }));
  renderer.render(scene, new THREE.PerspectiveCamera());
}

const written = new Set();
const counts = new Map();
const libraryLeft = new Set(Object.keys(THREE.ShaderLib));
const OWN_PASSES = { BackgroundMaterial: 'background', BackgroundCubeMaterial: 'backgroundCube' };

function save(sceneName, vertex, fragment) {
  if (written.has(vertex + fragment)) return;
  written.add(vertex + fragment);
  const title = (/#define SHADER_NAME (\S+)/.exec(vertex) ?? /#define SHADER_TYPE (\S+)/.exec(vertex))[1];
  const shader = OWN_PASSES[title] ?? title;
  libraryLeft.delete(shader);
  const stem = `${shader}-${sceneName}`;
  counts.set(stem, (counts.get(stem) ?? 0) + 1);
  const path = resolve(outputFolder, counts.get(stem) > 1 ? `${stem}-${counts.get(stem)}` : stem);
  writeFileSync(`${path}.vert`, vertex);
  writeFileSync(`${path}.frag`, fragment);
}

for (const sceneName of Object.keys(SCENES)) {
  for (const materialName of Object.keys(MATERIALS)) {
    // Their shaders lack the code for batches, and do not compile in a browser either.
    if (sceneName === 'batched' && ['cube', 'equirect'].includes(materialName)) continue;
    draw(materialName, sceneName, (vertex, fragment) => save(sceneName, vertex, fragment));
  }
}
if (libraryLeft.size > 0) throw new Error(`no scene uses these members of ShaderLib: ${[...libraryLeft].join(', ')}`);
