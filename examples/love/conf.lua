function love.conf(config)
  config.window.title = "gpufunc: Life"
  config.window.width, config.window.height = 768, 512
  config.modules.audio = false
end
