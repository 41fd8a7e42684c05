# Each top-level key is a sweep: the runs behind one results table.
#
# Keys of a sweep:
#   title, notebook, rows
#   layout        a key of LAYOUTS in experiments/results/layouts; any other value produces no table
#   with          notebook parameters for all rows
#   quick, paper  notebook parameters for that preset only
#   seeds         the seeds to run each row with (default: 0)
#
# Keys of a row:
#   name
#   with, seeds, layout  override the sweep's
#   paper         the paper's result
#   quoted        true if the row only quotes the paper and has no run
#   why           the reason shown if the row has not been run
#   same_as       the name of an earlier sweep whose first row's runs are reused

idr-table3:
  title: "IDR-ZSL Table 3: reconstructions against their inputs"
  notebook: 01_idr
  layout: reconstruction
  rows:
    - {name: idr, with: {variant: idr}, paper: {ship: 3.04 / 109.8 / 0.098, plane: 5.23 / 118.1 / 0.062, other: 4.24 / 114.5 / 0.050, human: 3.97 / 109.9 / 0.013, background: 3.44 / 89.5 / 0.005}}

idr-table5:
  title: "IDR-ZSL Table 5: pseudo-sonar against SCTD"
  notebook: 01_idr
  layout: pseudo-sonar
  rows:
    - {name: rm1, with: {variant: rm1}, paper: {ship: 3.69 / 220.2 / 0.154, plane: 3.17 / 266.7 / 0.214, other: 3.77 / 251.3 / 0.184}}
    - {name: rm2, with: {variant: rm2}, paper: {ship: 4.31 / 270.1 / 0.195, plane: 3.07 / 314.1 / 0.270, other: 4.14 / 288.2 / 0.202}}
    - {name: rm3, with: {variant: rm3}, paper: {ship: 4.88 / 172.9 / 0.094, plane: 4.32 / 201.1 / 0.157, other: 4.09 / 183.3 / 0.095}}
    - {name: idr, with: {variant: idr}, paper: {ship: 4.91 / 170.4 / 0.098, plane: 4.58 / 186.1 / 0.125, other: 4.37 / 187.7 / 0.086}}
    - {name: swap, with: {variant: swap}, layout: pseudo-sonar-with-scale}

idr-figure8:
  title: "IDR-ZSL Figure 8: each variant's report shows its structure-by-texture grid"
  notebook: 01_idr
  layout: pictures
  rows:
    - {name: rm1, with: {variant: rm1}}
    - {name: rm2, with: {variant: rm2}}
    - {name: rm3, with: {variant: rm3}}
    - {name: idr, with: {variant: idr}}
    - {name: swap, with: {variant: swap}}

idr-headline:
  title: "IDR-ZSL with ResNet-34"
  notebook: 02_zsl
  layout: zero-shot-parts
  rows:
    - {name: 'the default run, three seeds', seeds: [0, 1, 2], paper: {klsg: 85.01 / 63.56, sctd: 78.59 / 59.06}}
    - {name: three further seeds, seeds: [3, 4, 5]}

idr-attempts:
  title: "Training variants of ResNet-34, with and without IDR"
  notebook: 02_zsl
  layout: zero-shot
  rows:
    - {name: 'the default run', paper: {klsg: 85.01 / 63.56, sctd: 78.59 / 59.06}}
    - name: the paper's training, in grey on the bundled generator
      with: {photos: 1000, size: 224, augment: false, optimizer: sgd, learning_rate: 1.0e-05, batch_size: 16, epochs: 20, ship_odds: 1, other_odds: 1}
    - name: the paper's training, on untouched photos in colour
      with: {source: none, channels: 3, photos: 1000, size: 224, augment: false, optimizer: sgd, learning_rate: 1.0e-05, batch_size: 16, epochs: 20, ship_odds: 1, other_odds: 1}
      paper: {klsg: 2.91 / 7.78, sctd: 2.21 / 3.88}
    - {name: 'survey seabed as further references', with: {surveys: mines+terrain}}
    - {name: renders, with: {source: render}}
    - {name: 'renders, half refined by IDR', with: {source: render+refined}}
    - {name: renders and IDR's photos, with: {source: render+idr}}

idr-table6:
  title: "IDR-ZSL Table 6: zero-shot accuracy by backbone and source"
  notebook: 02_zsl
  layout: zero-shot
  rows:
    - {name: 'resnet34, idr', with: {backbone: resnet34, source: idr}, seeds: [0, 1, 2], paper: {klsg: 85.01 / 63.56, sctd: 78.59 / 59.06}}
    - {name: 'resnet34, none', with: {backbone: resnet34, source: none}, paper: {klsg: 2.91 / 7.78, sctd: 2.21 / 3.88}}
    - {name: 'resnet152, idr', with: {backbone: resnet152, source: idr}, paper: {klsg: 74.94 / 63.13, sctd: 75.06 / 60.20}, why: weights not available to us}
    - {name: 'resnet152, none', with: {backbone: resnet152, source: none}, paper: {klsg: 29.98 / 26.20, sctd: 30.24 / 20.54}, why: weights not available to us}
    - {name: 'vgg19, idr', with: {backbone: vgg19, source: idr}, paper: {klsg: 69.80 / 60.14, sctd: 72.41 / 58.13}, why: weights not available to us}
    - {name: 'vgg19, none', with: {backbone: vgg19, source: none}, paper: {klsg: 41.39 / 30.12, sctd: 31.13 / 24.02}, why: weights not available to us}
    - {name: 'densenet121, idr', with: {backbone: densenet121, source: idr}, paper: {klsg: 75.84 / 62.97, sctd: 68.65 / 52.45}}
    - {name: 'densenet121, none', with: {backbone: densenet121, source: none}, paper: {klsg: 20.58 / 16.68, sctd: 19.87 / 14.07}}
    - {name: 'alexnet, idr', with: {backbone: alexnet, source: idr}, paper: {klsg: 78.30 / 57.63, sctd: 69.32 / 51.61}, why: weights not available to us}
    - {name: 'alexnet, none', with: {backbone: alexnet, source: none}, paper: {klsg: 33.78 / 20.29, sctd: 21.85 / 13.64}, why: weights not available to us}
    - {name: 'googlenet, idr', with: {backbone: googlenet, source: idr}, paper: {klsg: 87.92 / 72.01, sctd: 83.22 / 66.55}, why: weights not available to us}
    - {name: 'googlenet, none', with: {backbone: googlenet, source: none}, paper: {klsg: 6.94 / 11.47, sctd: 3.97 / 5.82}, why: weights not available to us}
    - {name: 'squeezenet, idr', with: {backbone: squeezenet, source: idr}, paper: {klsg: 80.09 / 60.03, sctd: 67.99 / 49.53}, why: weights not available to us}
    - {name: 'squeezenet, none', with: {backbone: squeezenet, source: none}, paper: {klsg: 30.87 / 18.60, sctd: 38.63 / 24.10}, why: weights not available to us}
    - {name: 'mobilenetv2, idr', with: {backbone: mobilenetv2, source: idr}, paper: {klsg: 81.88 / 63.09, sctd: 71.30 / 51.18}}
    - {name: 'mobilenetv2, none', with: {backbone: mobilenetv2, source: none}, paper: {klsg: 48.55 / 35.62, sctd: 47.24 / 29.89}}

idr-figure9:
  title: "IDR-ZSL Figure 9: ResNet-34 by epochs"
  notebook: 02_zsl
  layout: zero-shot
  rows:
    - {name: 2 epochs, with: {epochs: 2}}
    - {name: 5 epochs, with: {epochs: 5}}
    - {name: 10 epochs, with: {epochs: 10}}
    - {name: 20 epochs, with: {epochs: 20}}
    - {name: 30 epochs, with: {epochs: 30}}

idr-figure10:
  title: "IDR-ZSL Figure 10: 20 epochs against 30"
  notebook: 02_zsl
  layout: zero-shot
  rows:
    - {name: 'resnet34, idr, 20 epochs', with: {backbone: resnet34, source: idr, epochs: 20}}
    - {name: 'resnet34, idr, 30 epochs', with: {backbone: resnet34, source: idr, epochs: 30}}
    - {name: 'resnet34, none, 20 epochs', with: {backbone: resnet34, source: none, epochs: 20}}
    - {name: 'resnet34, none, 30 epochs', with: {backbone: resnet34, source: none, epochs: 30}}
    - {name: 'resnet152, idr, 20 epochs', with: {backbone: resnet152, source: idr, epochs: 20}, why: weights not available to us}
    - {name: 'resnet152, idr, 30 epochs', with: {backbone: resnet152, source: idr, epochs: 30}, why: weights not available to us}
    - {name: 'resnet152, none, 20 epochs', with: {backbone: resnet152, source: none, epochs: 20}, why: weights not available to us}
    - {name: 'resnet152, none, 30 epochs', with: {backbone: resnet152, source: none, epochs: 30}, why: weights not available to us}
    - {name: 'vgg19, idr, 20 epochs', with: {backbone: vgg19, source: idr, epochs: 20}, why: weights not available to us}
    - {name: 'vgg19, idr, 30 epochs', with: {backbone: vgg19, source: idr, epochs: 30}, why: weights not available to us}
    - {name: 'vgg19, none, 20 epochs', with: {backbone: vgg19, source: none, epochs: 20}, why: weights not available to us}
    - {name: 'vgg19, none, 30 epochs', with: {backbone: vgg19, source: none, epochs: 30}, why: weights not available to us}
    - {name: 'densenet121, idr, 20 epochs', with: {backbone: densenet121, source: idr, epochs: 20}, why: skipped to save compute}
    - {name: 'densenet121, idr, 30 epochs', with: {backbone: densenet121, source: idr, epochs: 30}, why: skipped to save compute}
    - {name: 'densenet121, none, 20 epochs', with: {backbone: densenet121, source: none, epochs: 20}, why: skipped to save compute}
    - {name: 'densenet121, none, 30 epochs', with: {backbone: densenet121, source: none, epochs: 30}, why: skipped to save compute}
    - {name: 'alexnet, idr, 20 epochs', with: {backbone: alexnet, source: idr, epochs: 20}, why: weights not available to us}
    - {name: 'alexnet, idr, 30 epochs', with: {backbone: alexnet, source: idr, epochs: 30}, why: weights not available to us}
    - {name: 'alexnet, none, 20 epochs', with: {backbone: alexnet, source: none, epochs: 20}, why: weights not available to us}
    - {name: 'alexnet, none, 30 epochs', with: {backbone: alexnet, source: none, epochs: 30}, why: weights not available to us}
    - {name: 'googlenet, idr, 20 epochs', with: {backbone: googlenet, source: idr, epochs: 20}, why: weights not available to us}
    - {name: 'googlenet, idr, 30 epochs', with: {backbone: googlenet, source: idr, epochs: 30}, why: weights not available to us}
    - {name: 'googlenet, none, 20 epochs', with: {backbone: googlenet, source: none, epochs: 20}, why: weights not available to us}
    - {name: 'googlenet, none, 30 epochs', with: {backbone: googlenet, source: none, epochs: 30}, why: weights not available to us}
    - {name: 'squeezenet, idr, 20 epochs', with: {backbone: squeezenet, source: idr, epochs: 20}, why: weights not available to us}
    - {name: 'squeezenet, idr, 30 epochs', with: {backbone: squeezenet, source: idr, epochs: 30}, why: weights not available to us}
    - {name: 'squeezenet, none, 20 epochs', with: {backbone: squeezenet, source: none, epochs: 20}, why: weights not available to us}
    - {name: 'squeezenet, none, 30 epochs', with: {backbone: squeezenet, source: none, epochs: 30}, why: weights not available to us}
    - {name: 'mobilenetv2, idr, 20 epochs', with: {backbone: mobilenetv2, source: idr, epochs: 20}, why: skipped to save compute}
    - {name: 'mobilenetv2, idr, 30 epochs', with: {backbone: mobilenetv2, source: idr, epochs: 30}, why: skipped to save compute}
    - {name: 'mobilenetv2, none, 20 epochs', with: {backbone: mobilenetv2, source: none, epochs: 20}, why: skipped to save compute}
    - {name: 'mobilenetv2, none, 30 epochs', with: {backbone: mobilenetv2, source: none, epochs: 30}, why: skipped to save compute}

3matr-headline:
  title: "3MATR against plain fine-tuning of the same backbone"
  notebook: 03_3matr
  layout: supervised
  rows:
    - {name: 'KLSG-II, random, 3MATR', with: {dataset: klsg, protocol: random, splits: 10}, paper: 98.72}
    - {name: 'KLSG-II, random, whole network', with: {dataset: klsg, protocol: random, splits: 10, tune: whole}}
    - {name: 'KLSG-II, by scene, 3MATR', with: {dataset: klsg, protocol: scene}}
    - {name: 'KLSG-II, by scene, whole network', with: {dataset: klsg, protocol: scene, tune: whole}}
    - {name: 'FLS, random, 3MATR', with: {dataset: fls, protocol: random, splits: 3}, paper: 93.96}
    - {name: 'FLS, random, whole network', with: {dataset: fls, protocol: random, splits: 10, tune: whole}}
    - {name: 'FLS, by scene, 3MATR', with: {dataset: fls, protocol: scene}}
    - {name: 'FLS, by scene, whole network', with: {dataset: fls, protocol: scene, tune: whole}}

3matr-attempts:
  title: "Training variants of 3MATR, on KLSG-II"
  notebook: 03_3matr
  layout: supervised
  with: {splits: 10}
  rows:
    - {name: the default run, paper: 98.72}
    - {name: the paper's rate in the radar stage, with: {sar_rate: 0.001}}
    - {name: 'eight views, 16 epochs', with: {views: 8, epochs: 16}}
    - {name: four test views, with: {test_views: 4}}
    - name: the paper's sizes, passes and rates
      with: {size: 224, views: 17, epochs: 51, learning_rate: 0.001, sar_size: 224, sar_epochs: 20, sar_rate: 0.001}
      why: takes hours on two cores

3matr-table3:
  title: "3MATR Table 3: networks trained from scratch on KLSG-II"
  notebook: 03_3matr
  layout: supervised
  with: {tune: scratch}
  quick: {splits: 3}
  rows:
    - {name: densenet201, with: {backbone: densenet201}, paper: 95.02, why: skipped to save compute}
    - {name: densenet121, with: {backbone: densenet121}, paper: 95.13}
    - {name: densenet169, with: {backbone: densenet169}, paper: 96.15, why: skipped to save compute}
    - {name: resnet50, with: {backbone: resnet50}, paper: 91.28}
    - {name: resnet101, with: {backbone: resnet101}, paper: 96.41}
    - {name: resnet152, with: {backbone: resnet152}, paper: 95.13}
    - {name: vgg16, with: {backbone: vgg16}, paper: 92.56}
    - {name: vgg19, with: {backbone: vgg19}, paper: 92.56}

3matr-table4:
  title: "3MATR Table 4: other methods on KLSG-II"
  notebook: 03_3matr
  layout: supervised
  rows:
    - {name: shallow CNN, with: {backbone: shallow, tune: scratch, splits: 3}, paper: 83.19}
    - {name: 3MATR, with: {splits: 10}, paper: 98.72}
    - {name: GoogLeNet, paper: 91.86, quoted: true}
    - {name: 'VGG-11, semi-synthetic data', paper: 92.51, quoted: true}
    - {name: 'VGG-19, fine-tuned', paper: 94.67, quoted: true}
    - {name: 'VGG-19, semi-synthetic data', paper: 97.76, quoted: true}
    - {name: SPDRDL, paper: 97.38, quoted: true}

3matr-table5:
  title: "3MATR Table 5: only the head tuned, on KLSG-II"
  notebook: 03_3matr
  layout: supervised
  with: {tune: head}
  quick: {splits: 3}
  rows:
    - {name: resnet18, with: {backbone: resnet18.tv_in1k}, paper: 91.86}
    - {name: resnet50, with: {backbone: resnet50}, paper: 93.5}
    - {name: resnet152, with: {backbone: resnet152}, paper: 98.21, why: weights not available to us}
    - {name: resnet101, with: {backbone: resnet101}, paper: 98.46, why: weights not available to us}
    - {name: densenet121, with: {backbone: densenet121}, paper: 96.41}
    - {name: densenet169, with: {backbone: densenet169}, paper: 91.54, why: weights not available to us}
    - {name: densenet201, with: {backbone: densenet201}, paper: 89.23}
    - {name: vgg16, with: {backbone: vgg16}, paper: 98.46}
    - {name: vgg19, with: {backbone: vgg19}, paper: 94.67, why: weights not available to us}
    - {name: alexnet, with: {backbone: alexnet}, paper: 94.14, why: weights not available to us}
    - {name: googlenet, with: {backbone: googlenet}, paper: 94.46, why: weights not available to us}

3matr-table6:
  title: "3MATR Table 6: pretraining source of the front and middle stages"
  notebook: 03_3matr
  layout: supervised
  quick: {splits: 5}
  rows:
    - {name: 'imagenet front, imagenet middle', with: {front: imagenet, middle: imagenet}, paper: 58.97}
    - {name: 'sar front, sar middle', with: {front: sar, middle: sar}, paper: 77.95}
    - {name: 'imagenet front, sar middle', with: {front: imagenet, middle: sar}, paper: 96.92}
    - {name: 'sar front, imagenet middle', with: {front: sar, middle: imagenet}, paper: 98.72}

3matr-table7:
  title: "3MATR Table 7: attention"
  notebook: 03_3matr
  layout: supervised
  quick: {splits: 5}
  rows:
    - {name: none, with: {attention: none}}
    - {name: camcl, with: {attention: camcl}, paper: 97.69}
    - {name: lamcc, with: {attention: lamcc}, paper: 97.18}
    - {name: both, with: {attention: both}, paper: 98.72}

3matr-table8:
  title: "3MATR Table 8: FLS, networks from scratch against 3MATR"
  notebook: 03_3matr
  layout: supervised
  with: {dataset: fls}
  quick: {splits: 3}
  rows:
    - {name: densenet201, with: {backbone: densenet201, tune: scratch}, paper: 89.07, why: skipped to save compute}
    - {name: densenet121, with: {backbone: densenet121, tune: scratch}, paper: 88.87}
    - {name: densenet169, with: {backbone: densenet169, tune: scratch}, paper: 89.91, why: skipped to save compute}
    - {name: resnet50, with: {backbone: resnet50, tune: scratch}, paper: 89.49}
    - {name: resnet101, with: {backbone: resnet101, tune: scratch}, paper: 88.14, why: skipped to save compute}
    - {name: resnet152, with: {backbone: resnet152, tune: scratch}, paper: 88.03, why: skipped to save compute}
    - {name: vgg16, with: {backbone: vgg16, tune: scratch}, paper: 90.63, why: skipped to save compute}
    - {name: vgg19, with: {backbone: vgg19, tune: scratch}, paper: 85.22, why: skipped to save compute}
    - {name: 3MATR, paper: 93.96}

ours-zero-shot:
  title: "Our zero-shot recipe"
  notebook: 02_zsl
  layout: zero-shot-parts
  with: {recipe: ours}
  rows:
    - {name: DINOv2-small, paper: {klsg: 87.92 / 72.01, sctd: 83.22 / 66.55}}
    - {name: two further seeds, seeds: [1, 2]}

ours-zero-shot-surveys:
  title: "Effect of real seabed on the zero-shot recipe"
  notebook: 02_zsl
  layout: zero-shot
  with: {recipe: ours}
  rows:
    - {name: the recipe}
    - {name: no real terrain, with: {surveys: mines}}

ours-zero-shot-idr:
  title: "Effect of IDR on the zero-shot recipe, at seed 1"
  notebook: 02_zsl
  layout: zero-shot
  with: {recipe: ours}
  seeds: [1]
  rows:
    - {name: the recipe}
    - {name: half of it refined by IDR, with: {source: render+outlines+refined}}
    - {name: with IDR's photos, with: {source: render+outlines+idr}}

ours-zero-shot-ablation:
  title: "Ablation of the zero-shot recipe, at 168 pixels with four test-time augmentations and no surveys"
  notebook: 02_zsl
  layout: zero-shot
  with: {recipe: ours, surveys: none, test_views: 4, learning_rate: 3.0e-05}
  quick: {size: 168}
  seeds: [0, 1, 2]
  rows:
    - {name: every part}
    - {name: on ResNet-34, with: {backbone: resnet34, learning_rate: 0.0003}, paper: {klsg: 85.01 / 63.56, sctd: 78.59 / 59.06}}
    - {name: procedural shapes only, with: {source: render}}
    - {name: photo outlines only, with: {source: outlines, renders: 6000}}
    - {name: 'no burial, break-up, debris or growth', with: {without: burial+break_up+debris+growth}}
    - {name: only the head learns, with: {tune: head, learning_rate: 0.001}}
    - {name: two blocks learn, with: {blocks: 2}}
    - {name: one test view, with: {test_views: 1}}
    - {name: even prior odds, with: {ship_odds: 1}}

ours-supervised:
  title: "Our supervised recipe"
  notebook: 03_3matr
  layout: supervised
  with: {recipe: ours}
  rows:
    - {name: 'KLSG-II, random', with: {splits: 10}, paper: 98.72}
    - {name: 'KLSG-II, by scene', with: {protocol: scene}}
    - {name: 'FLS, random', with: {dataset: fls, splits: 10}, paper: 98.31}
    - {name: 'FLS, by scene', with: {dataset: fls, protocol: scene}}

ours-supervised-ablation:
  title: "Ablation of the supervised recipe, on KLSG-II by scene"
  notebook: 03_3matr
  layout: supervised
  with: {recipe: ours, protocol: scene}
  rows:
    - {name: the recipe}
    - {name: no renders, with: {renders: 0}}
    - {name: only the head learns, with: {tune: head}}
    - {name: one test view, with: {test_views: 1}}
    - {name: with 3MATR's attention, with: {attention: both}}

ours-cross:
  title: "Cross-dataset evaluation, excluding scenes that occur in the training set"
  notebook: 03_3matr
  layout: supervised
  with: {recipe: ours, protocol: cross}
  rows:
    - {name: KLSG-II to SCTD, with: {dataset: klsg}}
    - {name: SCTD to KLSG-II, with: {dataset: sctd}}

ours-supervised-attempts:
  title: "Training variants of the supervised recipe"
  notebook: 03_3matr
  layout: supervised
  with: {recipe: ours}
  rows:
    - {name: 'KLSG-II, random, every block learns', with: {splits: 10, tune: whole, learning_rate: 2.0e-05}}
    - {name: 'FLS, by scene, every block learns', with: {dataset: fls, protocol: scene, tune: whole, learning_rate: 2.0e-05}}
    - {name: 'FLS, by scene, the paper''s augmentations and one test view', with: {dataset: fls, protocol: scene, augment: paper, test_views: 1}}

ours-from-zero-shot:
  title: "The supervised recipe, initialised from the zero-shot model, at 112 pixels with no renders"
  notebook: 03_3matr
  layout: supervised
  with: {recipe: ours, renders: 0}
  quick: {start: zero-shot, size: 112, views: 4, epochs: 4}
  paper: {start: zero-shot}
  rows:
    - {name: 'KLSG-II, by scene', with: {protocol: scene}}
    - {name: 'KLSG-II, random', with: {splits: 10}, paper: 98.72}
    - {name: 'FLS, by scene', with: {dataset: fls, protocol: scene}}

ours-shots:
  title: "Accuracy by the number of real training images per class, on KLSG-II by scene"
  notebook: 03_3matr
  layout: supervised
  with: {recipe: ours, protocol: scene}
  rows:
    - {name: '0', same_as: ours-zero-shot}
    - {name: '1', with: {shots: 1}}
    - {name: '5', with: {shots: 5}}
    - {name: '20', with: {shots: 20}}
    - {name: all}
    - {name: '1, a head without renders', with: {shots: 1, renders: 0, tune: head, epochs: 100}}
    - {name: '5, a head without renders', with: {shots: 5, renders: 0, tune: head, epochs: 100}}
    - {name: '20, a head without renders', with: {shots: 20, renders: 0, tune: head, epochs: 100}}

scan:
  title: "What a scan reports: IoU of wreck pixels, AP50 and recall in %, and false positives"
  notebook: 08_scan
  layout: scan
  rows: &scan_rows
    - {name: zero-shot, with: {start: zero-shot, steps: 0}}
    - {name: default, with: {recipe: default, start: default, steps: 0, splits: 1}}

scan-sites:
  title: "IoU at each test site of AI4Shipwrecks"
  notebook: 08_scan
  layout: scan-sites
  rows: *scan_rows

teach:
  title: "Detection of mines and humans after fine-tuning with `fit`, in %"
  notebook: 09_teach
  layout: teach
  rows:
    - {name: 'mines, five folds', with: {trial: folds}}
    - {name: 'mines of 2010 and 2015, then a review', with: {trial: review}}
    - {name: 'rendered objects alone', with: {trial: renders}}
    - {name: '5 bodies', with: {trial: bodies}}
    - {name: '20 bodies', with: {trial: bodies, shots: 20}}
